package dashboard

// branch is a call and the calls under it.
type branch struct {
	*link
	Kind, From string // such as inlined; and the line that called it
	Children   []*branch
}
