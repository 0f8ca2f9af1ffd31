package tools

import "github.com/rrscope/rrscope/app"

func queryTools(a *app.App) []Tool { return nil }
