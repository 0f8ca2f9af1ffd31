package tools

import "github.com/rrscope/rrscope/app"

func traceTools(a *app.App) []Tool { return nil }
