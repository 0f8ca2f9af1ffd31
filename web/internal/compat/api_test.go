package compat

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// goAPI loads the packages that another module can import.
func goAPI(t *testing.T, source string) *apidiff.Module {
	loaded, err := packages.Load(&packages.Config{
		Dir: source, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule, BuildFlags: webtest.BuildFlags(),
	}, "./...")
	must(t, err)
	if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("%s does not compile", source)
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, p := range loaded {
		importable := p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal")
		if importable && p.Types.Scope().Len() > 0 { // a folder of tests declares nothing
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module
}

func TestExportedGoAPI(t *testing.T) {
	now := goAPI(t, testkit.Root())
	eachRelease(t, func(t *testing.T, old version) {
		for _, change := range apidiff.ModuleChanges(goAPI(t, old.source), now).Changes {
			if !change.Compatible && !strings.HasPrefix(change.Message, "./web.Version: value changed") {
				t.Error(change.Message)
			}
		}
	})
}
