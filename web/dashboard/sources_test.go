package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

func TestPagesWarnOfAChangedSourceOnlyIfTheTraceHasNoCopy(t *testing.T) {
	for _, copied := range []bool{true, false} {
		s := webtest.Start(t)
		recordCrash(t, s, "crash")
		if !copied {
			must(t, os.Remove(filepath.Join(s.Config.Data, "traces/crash/rrscope.sources.jsonl")))
		}
		diagnosis, v := s.Call(t, "diagnose", nil), signIn(t, s, s.Token)
		page := "/sessions/" + diagnosis.Str("session_id")
		pages := []string{page, page + "/moments/" + diagnosis.Str("moment")}
		check := func(warned bool) {
			t.Helper()
			for _, page := range pages {
				if html := v.get(page); strings.Contains(html, "was modified after the recording") != warned || strings.Contains(html, markup) {
					t.Errorf("copied: %v, %s: %s", copied, page, html)
				}
			}
		}
		check(false)
		later := time.Now().Add(time.Second)
		must(t, os.Chtimes(diagnosis.Str("file"), later, later))
		check(!copied)
	}
}
