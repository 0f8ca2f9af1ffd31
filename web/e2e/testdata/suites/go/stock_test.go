package stock

import (
	"fmt"
	"reflect"
	"strconv"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("all is well") }

func TestQty(t *testing.T) {
	t.Log("loading")
	m := load("bolt", "010")
	if got := m["bolt"].qty; got != 10 {
		t.Errorf("qty = %d, want 10", got)
	}
	t.Log("loaded")
}

func TestTable(t *testing.T) {
	for _, c := range []struct{ in, want int }{{2, 1}, {5, 3}, {6, 3}} {
		got := half(c.in)
		if got != c.want {
			t.Errorf("half(%d) = %d; want %d", c.in, got, c.want)
		}
	}
}

func TestSub(t *testing.T) {
	for _, n := range []int{2, 7, 9, 10} {
		t.Run(fmt.Sprint("n is ", n), func(t *testing.T) {
			t.Parallel()
			if twice := half(n) * 2; twice != n {
				t.Fatalf("expected %d, got %d", n, twice)
			}
		})
	}
}

func same(t *testing.T, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("got %d, want %d", got, want)
	}
}

func TestHelper(t *testing.T) {
	same(t, half(4), 2)
	same(t, half(12), 7)
}

// equal reports as testify does.
func equal(t *testing.T, expected, actual any) {
	t.Helper()
	if !reflect.DeepEqual(expected, actual) {
		t.Errorf("\n\tError Trace:\t\n\tError:      \tNot equal: \n\t            \texpected: %#v\n\t            \tactual  : %#v\n\tTest:       \t%s", expected, actual, t.Name())
	}
}

func TestTestify(t *testing.T) {
	equal(t, 1001, half(2000))
}

func TestText(t *testing.T) {
	if got, want := greeting(), "hello"; got != want {
		t.Errorf("greeting() = %q, want %q", got, want)
	}
}

func TestError(t *testing.T) {
	if _, err := strconv.Atoi("x"); err != nil {
		t.Fatal(err)
	}
}

func TestSilent(t *testing.T) {
	if n := half(3); n != 2 {
		t.Fail()
	}
}

func TestPanics(t *testing.T) {
	t.Run("inner", func(t *testing.T) {
		sizes, at := []int{1}, half(6)
		t.Log(sizes[at])
	})
}
