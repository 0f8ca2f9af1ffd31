package web_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestTracesAreDownloadedUploadedAndDeleted(t *testing.T) {
	s := webtest.Start(t)
	s.Call(t, "record", webtest.Args{"command": []string{"true"}, "name": "first"})
	status, archive := s.Request(t, "GET", "/api/traces/first", nil)
	if status != http.StatusOK {
		t.Fatal(status, archive)
	}
	const name = "déjà vu"
	if status, reply := s.Request(t, "POST", "/api/traces?name="+url.QueryEscape(name), strings.NewReader(archive.Text)); status != 201 || reply.Str("trace") != name {
		t.Fatal(status, reply)
	}
	if got := s.Call(t, "trace_processes", webtest.Args{"trace": name}); !strings.HasSuffix(got.Str("processes.0.command"), "true") {
		t.Error(got)
	}
	for _, refused := range []struct {
		method, path, body string
		status             int
	}{
		{"POST", "/api/traces?name=half", archive.Text[:len(archive.Text)/2], 400},
		{"POST", "/api/traces?name=first", archive.Text, 409},
		{"GET", "/api/traces/missing", "", 404},
		{"DELETE", "/api/traces/missing", "", 404},
	} {
		if status, reply := s.Request(t, refused.method, refused.path, strings.NewReader(refused.body)); status != refused.status || reply.Str("error") == "" {
			t.Errorf("%s %s: %d %s", refused.method, refused.path, status, reply)
		}
	}
	if status, reply := s.Request(t, "DELETE", "/api/traces/"+strings.ToLower(url.PathEscape(name)), nil); status != 200 || reply.Str("trace") != name {
		t.Error(status, reply)
	}
	if _, list := s.Request(t, "GET", "/api/traces", nil); len(list.List("traces")) != 1 || list.Str("traces.0.name") != "first" {
		t.Error(list)
	}
	rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{Outcome: store.OK, OldestFirst: true})
	var logged []string
	for _, row := range rows {
		logged = append(logged, row.Tool)
	}
	if want := []string{"record", "trace_download", "trace_upload", "trace_processes", "trace_delete", "traces_list"}; !slices.Equal(logged, want) {
		t.Errorf("logged %v", logged)
	}
}
