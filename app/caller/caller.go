// Package caller carries, in a context, who made a call and how to tell them of progress.
package caller

import "context"

type (
	nameKey     struct{}
	progressKey struct{}
	originKey   struct{}
)

// WithName records the name of the caller's token.
func WithName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, nameKey{}, name)
}

// Name returns the name of the caller's token.
func Name(ctx context.Context) string {
	name, _ := ctx.Value(nameKey{}).(string)
	return name
}

// WithOrigin records the URL at which the caller reaches the service, with no slash at its end.
func WithOrigin(ctx context.Context, url string) context.Context {
	return context.WithValue(ctx, originKey{}, url)
}

// Origin returns what goes before a page's path in a link for the caller.
func Origin(ctx context.Context) string {
	url, _ := ctx.Value(originKey{}).(string)
	return url
}

// WithProgress sends the messages of Progress to report, which must not block.
func WithProgress(ctx context.Context, report func(message string)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// Progress tells the caller how long work is going.
func Progress(ctx context.Context, message string) {
	if report, ok := ctx.Value(progressKey{}).(func(string)); ok {
		report(message)
	}
}
