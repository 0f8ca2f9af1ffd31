package diagnose

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/traces"
)

// Located is a failure, for other analyses.
type Located struct {
	// Standpoint is where Diagnose would open a session. If nothing failed it has only the trace and the target.
	analysis.Standpoint
	verdict.Failure
	Sentence    string
	FailedTests []string
}

// Locate finds what failed in a trace or its siblings, and opens no session.
func Locate(ctx context.Context, s *analysis.Desk, trace *traces.Trace, test string) (l Located, err error) {
	f, tests, err := chooseFailure(ctx, s, trace, test)
	if err != nil {
		return l, err
	}
	for _, failed := range tests {
		l.FailedTests = append(l.FailedTests, failed.Test.Name)
	}
	if l.Failure, l.Trace, l.Target = f.Failure, f.trace, f.target(); f.Kind == verdict.None {
		return l, nil
	}
	found, err := f.recall(ctx, s)
	if err != nil {
		return l, err
	}
	l.Sentence = found.Diagnosis.Failure
	l.Standpoint, err = standpointOf(l.Target, found.State)
	return l, err
}

func (f failure) recall(ctx context.Context, s *analysis.Desk) (finding, error) {
	return answers.RecallIf(ctx, s.Answers, answers.Ask(f.trace.ID, "diagnose", f.key()),
		func() (finding, error) { return investigate(ctx, s, f) }, func(found finding) bool { return !found.partial })
}
