package dashboard

// branch is a call and the calls under it.
type branch struct {
	*link
	Tags     []string
	Children []*branch
}
