package safely_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/testkit"
)

func TestAPanicEndsOnlyItsOwnWork(t *testing.T) {
	ended := make(chan struct{})
	safely.Go(func() {
		defer close(ended)
		panic("in a goroutine")
	})
	<-ended
	var group errgroup.Group
	group.Go(safely.Task(func() error { panic("in a group") }))
	if err := group.Wait(); err == nil || fault.CodeOf(err) != fault.Internal || !strings.Contains(err.Error(), "in a group") {
		t.Errorf("got %v", err)
	}
}

// started returns the function that a node runs in another goroutine, or nil.
func started(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.GoStmt:
		return node.Call.Fun
	case *ast.CallExpr:
		method, ok := node.Fun.(*ast.SelectorExpr)
		if ok && slices.Contains([]string{"AfterFunc", "Go", "TryGo"}, method.Sel.Name) && types.ExprString(method.X) != "safely" {
			return node.Args[len(node.Args)-1]
		}
	}
	return nil
}

// recovers reports whether a function defers a recovery before it does anything else but declare and defer.
func recovers(body *ast.BlockStmt) bool {
	for _, statement := range body.List {
		switch statement := statement.(type) {
		case *ast.DeclStmt:
		case *ast.DeferStmt:
			if name := types.ExprString(statement.Call.Fun); name == "fault.Recover" || name == "survive" { // the latter is mi's
				return true
			}
		default:
			return false
		}
	}
	return false
}

// bare finds the goroutines of one package whose panic would end the process.
func bare(files []*ast.File) (found []token.Pos) {
	safe := map[string]bool{"cancel": true} // a context's, which cannot panic
	for _, file := range files {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil && recovers(function.Body) {
				safe[function.Name.Name] = true
			}
		}
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if work := started(node); work != nil && !isSafe(work, safe) {
				found = append(found, node.Pos())
			}
		}
	}
	return found
}

func isSafe(work ast.Expr, functions map[string]bool) bool {
	switch work := work.(type) {
	case *ast.FuncLit:
		return recovers(work.Body)
	case *ast.CallExpr:
		return slices.Contains([]string{"safely.Func", "safely.Task"}, types.ExprString(work.Fun))
	case *ast.SelectorExpr:
		return functions[work.Sel.Name]
	}
	return functions[types.ExprString(work)]
}

// A panic should end a command that is only a client.
var outsideTheService = regexp.MustCompile(`/cmd/(rrscope/(main|push|stdio|gdb)|internal/(usergdb|adapter)/\w+)\.go$`)

func TestNoGoroutineIsBare(t *testing.T) {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	for _, top := range []string{"app", "cmd", "mi", "store", "web"} {
		if err := filepath.WalkDir(filepath.Join(testkit.Root(), top), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && slices.Contains([]string{"testdata", "testkit", "webtest", "safely"}, entry.Name()) {
				return fs.SkipDir
			} else if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || outsideTheService.MatchString(path) {
				return err
			}
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			packages[filepath.Dir(path)] = append(packages[filepath.Dir(path)], file)
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	for _, files := range packages {
		for _, position := range bare(files) {
			t.Errorf("%s: a panic here would end the service: use package safely, or begin with `defer fault.Recover(...)`", positions.Position(position))
		}
	}
}

func TestWhatCountsAsBare(t *testing.T) {
	for code, want := range map[string]int{
		`go work()`: 1,
		`go func() { work(); defer fault.Recover(nil) }()`:   1,
		`time.AfterFunc(1, r.Close)`:                         1,
		`group.Go(func() error { return nil })`:              1,
		`safely.Go(func() { context.AfterFunc(ctx, work) })`: 1,
		`go r.guarded()`: 0,
		`go func() { defer fault.Recover(nil); work() }()`: 0,
		`time.AfterFunc(1, safely.Func(r.Close))`:          0,
		`group.Go(safely.Task(work))`:                      0,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func (r R) guarded() { defer fault.Recover(nil) }; func work() {"+code+"}", 0)
		if err != nil || len(bare([]*ast.File{file})) != want {
			t.Errorf("%s: want %d (%v)", code, want, err)
		}
	}
}
