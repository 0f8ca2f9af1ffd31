package verdict

const byPattern = "it passed by its exit code, so ctest failed it by PASS_REGULAR_EXPRESSION, FAIL_REGULAR_EXPRESSION or WILL_FAIL"

// apply gives the runner the last word on how a program ended. It knows nothing of a sanitizer's report, or of a hang that was cut off.
func (r Ruling) apply(v Verdict) Verdict {
	if r.Passed && v.Kind != Sanitizer && v.Kind != Hang {
		return Verdict{Failure: Failure{Kind: None}, Output: v.Output}
	}
	if r.Test == "" || len(v.Tests) > 0 || (!r.Failed && v.Kind == None) {
		return v
	}
	v.Test = &Test{Name: r.Test, Manner: Unfinished, Remark: Remark{Message: v.Report.Message}}
	if v.Kind == None {
		v.Kind, v.Test.Message, v.Test.Manner = Exit, byPattern, Overruled
	}
	v.Tests = []Failure{v.Failure}
	return v
}
