package mi

import (
	"strings"
	"testing"
)

func parse(t *testing.T, line string) Record {
	t.Helper()
	record, err := Parse(line)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestStringsDecodeOneLayerToExactBytes(t *testing.T) {
	got := parse(t, `~"caf\303\251 \377 \e\a \\377 \"q\"\n"`+"\r\n").Text
	if want := "café \xff \x1b\a \\377 \"q\"\n"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestRepeatedKeysAreAllKept(t *testing.T) {
	record := parse(t, `12^done,thread-ids={thread-id="1",thread-id="2"},number-of-threads="2"`)
	ids := record.Get("thread-ids").All("thread-id")
	if record.Token != "12" || len(ids) != 2 || ids[1].Text != "2" || record.Int("number-of-threads") != 2 {
		t.Fatalf("%+v", record)
	}
}

func TestBareValuesAreAllowedInBraces(t *testing.T) {
	record := parse(t, `=breakpoint-modified,bkpt={script={"silent","bt"},locations=[{number="1.1"},{number="1.2"}],none=[]}`)
	point := record.Get("bkpt")
	if point.Get("script").Members[1].Text != "bt" || point.Get("locations").Members[1].Str("number") != "1.2" {
		t.Fatalf("%+v", record)
	}
	if point.Get("none").Kind != List || point.Get("absent").Kind != Missing {
		t.Fatalf("%+v", record)
	}
}

func TestMalformedLinesAreErrors(t *testing.T) {
	for _, line := range []string{
		"", "12", "hello", `~"open`, `~"open\`, `^done,a`, `^done,a={b="1"`, `^done,a="1"x`, "^",
		"^done,a=" + strings.Repeat("[", 100000),
	} {
		if record, err := Parse(line); err == nil {
			t.Errorf("Parse(%.40q) = %+v", line, record)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`1^done,a={b=["c",d="\303\e"]}`, `*stopped`, `&"x\n"`, "(gdb) ", "\xff\n\"\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Parse(text)
		quoted := Quote(text)
		if strings.ContainsAny(quoted, "\r\n") || parse(t, "~"+quoted).Text != text {
			t.Fatalf("%q did not survive as %s", text, quoted)
		}
	})
}
