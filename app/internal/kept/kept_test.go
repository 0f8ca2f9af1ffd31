package kept

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/locate"
)

// saved writes files under a root, each holding ten bytes, and saves them all for a workspace at root/work.
func saved(t *testing.T, room int64, names ...string) (root string, list *List, outcome Outcome) {
	t.Helper()
	root, list = t.TempDir(), &List{}
	for _, name := range names {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte("0123456789"), 0o600); err != nil {
			t.Fatal(err)
		}
		list.Add("/program", time.Time{}, []binary.Source{{Path: path}})
	}
	workspace := filepath.Join(root, "work")
	outcome, err := list.Save(t.Context(), root, Origin{Open: os.Open, Search: locate.New(config.Config{Workspace: workspace}), Workspace: workspace}, room)
	if err == nil {
		list, err = Load(root)
	}
	if err != nil {
		t.Fatal(err)
	}
	return root, list, outcome
}

func TestTheWorkspacesFilesComeFirst(t *testing.T) {
	root, list, outcome := saved(t, 25, ".cargo/registry/dep/lib.rs", "beside/lib.rs", "work/lib.rs")
	if !slices.Equal(outcome.LeftOut, []string{root + "/.cargo/registry/dep/lib.rs"}) {
		t.Error(outcome)
	}
	if text, err := list.Lookup(root + "/beside/lib.rs").Copy.Read(root); string(text) != "0123456789" {
		t.Errorf("%q, %v", text, err)
	}
}

func TestGosStandardLibraryIsKeptAsChecksums(t *testing.T) {
	root, list, outcome := saved(t, MaxBytes, "go/src/sort/sort.go", "go/src/runtime/proc.go", "work/sort.go")
	library := list.Lookup(root + "/go/src/sort/sort.go")
	judge := func(text string) Doubt {
		return library.Judge(time.Now(), func() string { return Checksum([]byte(text)) })
	}
	if library.Copy != nil || len(outcome.LeftOut) > 0 || judge("0123456789") != "" || judge("another release") != Differs {
		t.Errorf("%+v, %+v", library, outcome)
	}
	if list.Lookup(root+"/work/sort.go").Copy == nil {
		t.Error("the user's file has no copy")
	}
}
