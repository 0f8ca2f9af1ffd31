package dashboard

// side heads one of two runs.
type side struct {
	Name, Command, Detail string
	URL                   string // of its session
}

// board is one finding in two lanes, with time going down.
type board struct {
	Heading []span
	Tags    []tag
	Lanes   []string
	Rows    [][2]*link // nil where a lane has nothing
}

// tag is a word or two about a board. Its tone is a pill's.
type tag struct{ Text, Tone string }

// boardsShown is how many findings of one answer show before the rest is opened.
const boardsShown = 3

// FirstBoards is the findings that matter most.
func (e exhibit) FirstBoards() []board { return e.Boards[:min(len(e.Boards), boardsShown)] }

// OtherBoards is the rest.
func (e exhibit) OtherBoards() []board { return e.Boards[len(e.FirstBoards()):] }

// HereInOtherBoards reports whether they have the moment on the page.
func (e exhibit) HereInOtherBoards() bool {
	for _, b := range e.OtherBoards() {
		for _, row := range b.Rows {
			if (row[0] != nil && row[0].Here) || (row[1] != nil && row[1].Here) {
				return true
			}
		}
	}
	return false
}

func (b *board) tagIf(holds bool, text, tone string) {
	if holds {
		b.Tags = append(b.Tags, tag{text, tone})
	}
}
