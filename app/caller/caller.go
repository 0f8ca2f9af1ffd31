// Package caller carries, in a context, who made a call and how to tell them of progress.
package caller

import "context"

type (
	nameKey     struct{}
	progressKey struct{}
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
