package tools

import (
	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/jobs"
)

func debugTools(a *app.App, running *jobs.Jobs) []Tool { return nil }
