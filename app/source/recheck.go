package source

import (
	"fmt"
	"reflect"

	"github.com/rrscope/rrscope/app/view"
)

// Quoter is a part of a reply that quotes source. view.Site is one.
type Quoter interface {
	// Recheck adds the warning of each place that it quotes, if there is one and it has none.
	Recheck(warningOf func(view.Place) string)
}

// Warning says why the lines quoted from a place's file may not be those that ran, or is empty.
func (f *Finder) Warning(place view.Place) string {
	if f.trace == nil {
		return ""
	} else if file, err := f.Find(place); err == nil {
		return file.Warning
	}
	return ""
}

// Recheck warns, throughout a stored reply, of the files that have changed since it was made.
func Recheck[Reply any](f *Finder, reply *Reply) {
	known := map[view.Text]string{}
	recheck(reflect.ValueOf(reply), func(place view.Place) string {
		if _, done := known[place.File]; !done {
			known[place.File] = f.Warning(place)
		}
		return known[place.File]
	})
}

// recheck goes by reflection, so that a reply that gains a quotation cannot be forgotten.
func recheck(value reflect.Value, warningOf func(view.Place) string) {
	switch value.Kind() {
	case reflect.Pointer:
		recheck(value.Elem(), warningOf)
	case reflect.Slice:
		for i := range value.Len() {
			recheck(value.Index(i), warningOf)
		}
	case reflect.Struct:
		if value.CanSet() {
			if quoter, ok := reflect.TypeAssert[Quoter](value.Addr()); ok {
				quoter.Recheck(warningOf)
			}
		}
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() || field.Anonymous {
				recheck(value.Field(i), warningOf)
			}
		}
	}
}

// Requote returns a stored site, quoted afresh unless it came from a file that was above suspicion.
func (f *Finder) Requote(site view.Site) view.Site {
	fresh := f.Site(site.Place)
	if site.Source != "" && site.SourceWarning == "" {
		fresh.Source = site.Source
	}
	return fresh
}

// Reliance is the files that some work found missing, changed or only by a guess, with the state of each.
// Its result holds only while they stay so.
type Reliance map[view.Text]string

// watcher collects a Reliance on one trace's files.
type watcher struct {
	traceID  string
	reliance Reliance
}

// Watch returns what work relies on, through any Finder for a trace. Other work at the same time may add to it.
func (f *Finder) Watch(traceID string, work func()) Reliance {
	w := &watcher{traceID, Reliance{}}
	f.mu.Lock()
	f.watchers[w] = true
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watchers, w)
	}()
	work()
	return w.reliance
}

func (f *Finder) report(name view.Text, file *File) {
	if f.trace == nil || (file != nil && file.Warning == "" && file.Path == string(name)) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		if _, noted := w.reliance[name]; w.traceID == f.trace.ID && !noted {
			w.reliance[name] = stateOf(file)
		}
	}
}

func stateOf(file *File) string {
	if file == nil {
		return "missing"
	}
	return fmt.Sprintf("%s %q %t", file.checksum(), file.Path, file.Warning != "")
}

// Holds reports whether the files are still as the work found them. With no trace, no work could do better.
func (f *Finder) Holds(reliance Reliance) bool {
	for name, state := range reliance {
		if file, _ := f.Find(view.Place{File: name}); f.trace != nil && stateOf(file) != state {
			return false
		}
	}
	return true
}
