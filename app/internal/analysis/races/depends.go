package races

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// reach is how many statements back each of a failure's bad values is followed.
const reach = 40

// markDependence finds the races that the failure's bad values were made from. A value that cannot be followed marks none.
func (f *finding) markDependence(ctx context.Context, s *analysis.Desk, target replay.Target) {
	values, _ := diagnose.BadValues(ctx, s, target.Trace)
	if len(values) == 0 || values[0].Target != target {
		return
	}
	f.Otherwise = &view.Arguments{Expression: values[0].Expression, Moment: values[0].At.String(), FrameNum: &values[0].Selection.Level}
	for i := 0; i < len(values) && len(f.Races) > 0; i++ {
		ingredients, _ := origin.Ingredients(ctx, s, values[i].Standpoint, values[i].Expression, reach)
		for _, race := range f.Races {
			race.FailureDepends = race.FailureDepends || slices.ContainsFunc(ingredients, race.takesPartIn)
		}
	}
	direct := slices.DeleteFunc(slices.Clone(f.Races), func(race *found) bool { return !race.FailureDepends })
	for _, race := range f.Races {
		race.FailureDepends = slices.ContainsFunc(direct, func(other *found) bool { return other.Memory.Overlaps(race.Memory) })
	}
}

// takesPartIn goes by more than the address, since stacks and heap blocks are used
// again, and by less, since a race is described at only one element of an array.
func (race *found) takesPartIn(in origin.Ingredient) bool {
	if slices.Contains(race.Instructions, in.PC) && !in.OnStack {
		return true
	}
	onLine := func(a Access) bool { return string(a.File) == in.File && int(a.Line) == in.Line }
	isBadValue := in.File == "" && in.Function == "" && !in.OnStack
	return race.Memory.Overlaps(in.Memory) && (isBadValue || slices.ContainsFunc(race.Accesses(), onLine))
}
