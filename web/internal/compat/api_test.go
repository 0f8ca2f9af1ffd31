package compat

import (
	"go/types"
	"regexp"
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
		was := goAPI(t, old.source)
		for _, change := range append(apidiff.ModuleChanges(was, now).Changes, changesOfMovedTypes(was, now)...) {
			if !change.Compatible && !onlyMoved(change) && !strings.HasPrefix(change.Message, "./web.Version: value changed") {
				t.Error(change.Message)
			}
		}
	})
}

var (
	typeChange = regexp.MustCompile(`: changed from (.*) to (.*)$`)
	ourPackage = regexp.MustCompile(`github\.com/rrscope/rrscope/[\w/]+\.`)
	subjectOf  = regexp.MustCompile(`^\(?\*?(\w+)`)
)

// onlyMoved reports whether a change is of nothing but a type's package. apidiff does not see the alias that is left behind.
func onlyMoved(change apidiff.Change) bool {
	both := typeChange.FindStringSubmatch(ourPackage.ReplaceAllString(change.Message, ""))
	return both != nil && both[1] == both[2]
}

// changesOfMovedTypes compares each type that has become an alias with the type of that name in its new package.
func changesOfMovedTypes(was, now *apidiff.Module) (changes []apidiff.Change) {
	for _, old := range was.Packages {
		at := slices.IndexFunc(now.Packages, func(p *types.Package) bool { return p.Path() == old.Path() })
		if at < 0 {
			continue // apidiff has reported that
		}
		for home, names := range movedTypes(now.Packages[at]) {
			for _, change := range apidiff.Changes(old, home).Changes {
				if subject := subjectOf.FindStringSubmatch(change.Message); subject != nil && slices.Contains(names, subject[1]) {
					changes = append(changes, change)
				}
			}
		}
	}
	return changes
}

// movedTypes returns the names of a package's aliases, by the package that declares their types.
func movedTypes(p *types.Package) map[*types.Package][]string {
	moved := map[*types.Package][]string{}
	for _, name := range p.Scope().Names() {
		if alias, ok := p.Scope().Lookup(name).(*types.TypeName); ok && alias.IsAlias() && alias.Exported() {
			if named, ok := types.Unalias(alias.Type()).(*types.Named); ok {
				moved[named.Obj().Pkg()] = append(moved[named.Obj().Pkg()], name)
			}
		}
	}
	return moved
}
