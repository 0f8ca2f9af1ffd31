// Package caller carries, in a context, who made a call and how to tell them of progress.
package caller

import (
	"context"
	"encoding/json"
)

type (
	nameKey     struct{}
	progressKey struct{}
	requestKey  struct{}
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

// Dashboard is the Client of what a person does on a page.
const Dashboard = "dashboard"

// Request is what the caller asked for, and through which program.
type Request struct {
	Tool, Client string
	Arguments    json.RawMessage
}

// WithRequest records the call that is being served.
func WithRequest(ctx context.Context, request Request) context.Context {
	return context.WithValue(ctx, requestKey{}, request)
}

// RequestOf returns the call that is being served.
func RequestOf(ctx context.Context) Request {
	request, _ := ctx.Value(requestKey{}).(Request)
	return request
}

// Describe names the caller in a sentence for another caller.
func Describe(ctx context.Context) string {
	if RequestOf(ctx).Client == Dashboard {
		return "a person in the dashboard, signed in as " + Name(ctx)
	} else if Name(ctx) == "" {
		return ""
	}
	return "a call with the token " + Name(ctx)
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
