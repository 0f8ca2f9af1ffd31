package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// project writes files into a new folder of the shared workspace.
func project(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "project")
	equal(t, err, nil)
	for name, text := range files {
		equal(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644), nil)
	}
	return dir
}

func TestACommandIsTakenAsItIsTyped(t *testing.T) {
	t.Parallel()
	for _, command := range []any{
		"printenv SEED && echo 1.5 true", []any{"sh", "-c", "printenv SEED && echo $0 $1", 1.5, true},
		[]any{"printenv SEED; echo 1.5 true"}, `["sh", "-c", "printenv SEED; echo 1.5 true"]`,
	} {
		expect(t, shared.Call(t, "record", args{"command": command, "env": args{"SEED": 9007199254740993}}), "output", "9007199254740993\n1.5 true\n")
	}
	contains(t, shared.CallErr(t, "record", args{"command": []any{"echo", args{}}}), "command must be")
	contains(t, shared.CallErr(t, "record", args{"command": " "}), "empty")
}

func TestDiagnoseChoosesAmongTheProgramsOfOneCommand(t *testing.T) {
	t.Parallel()
	dir := project(t, map[string]string{
		"sum.c": "#include <assert.h>\nint main(int argc, char **argv) {\n  int sum = argc + 1;\n  if (argc) assert(0 == sum - 3);\n}\n",
		"CMakeLists.txt": `cmake_minimum_required(VERSION 3.16)
			project(p C)
			enable_testing()
			add_executable(sum sum.c)
			add_test(NAME worded COMMAND sum x)
			set_tests_properties(worded PROPERTIES PASS_REGULAR_EXPRESSION never)
			add_test(NAME right COMMAND sum y)
			add_test(NAME too_few COMMAND sum)`,
	})
	recording := shared.Call(t, "record", args{"command": "cmake -B b && make -C b && make -C b test", "cwd": dir})
	expect(t, recording, "failed_tests.0", "worded", "failed_tests.1", "too_few")
	d := shared.Call(t, "diagnose", args{"trace": recording.Str("trace")})
	expect(t, d, "test", "worded", "tests.1.name", "too_few", "tests.1.trace", recording.Str("other_traces.0"), "next.tool", "output")
	contains(t, d.Str("failure"), "PASS_REGULAR_EXPRESSION")
	d = shared.Call(t, "diagnose", args{"trace": recording.Str("trace"), "test": "too_few"})
	expect(t, d, "trace", recording.Str("other_traces.0"), "kind", "assertion", "line", 4, "next.arguments.expression", "sum")
}

func TestAnAssertionIsFoundOnMusl(t *testing.T) {
	t.Parallel()
	dir := project(t, map[string]string{"a.c": "#include <assert.h>\nvoid check(int most, int n) {\n  assert(most > 0 && n < 3);\n}\nint main(void) { check(1, 6); }\n"})
	recording := shared.Call(t, "record", args{"command": "musl-gcc -g a.c && ./a.out", "cwd": dir})
	d := shared.Call(t, "diagnose", args{"trace": recording.Str("trace")})
	expect(t, d, "kind", "assertion", "function", "check", "line", 3, "next.arguments.expression", "n")
}
