package host

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A hybrid Intel CPU lists its performance cores here. rr 5.9 cannot count on the others.
var performanceCoresFile = "/sys/devices/cpu_core/cpus"

// allowedCPUs is read at the start, because a thread that drives rr is bound to one CPU meanwhile, and may be the first.
var allowedCPUs = readAffinity()

// AllowedCPUs returns the CPUs that the service and its sandboxes may run on.
func AllowedCPUs() []int { return slices.Clone(allowedCPUs) }

func readAffinity() (cpus []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(os.Getpid(), &set) != nil {
		return []int{0}
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// CanFaultCPUID reports whether rr can answer a program's CPUID instructions
// itself, which lets a trace replay on another CPU than the one that recorded it.
func CanFaultCPUID() bool {
	info, _ := os.ReadFile("/proc/cpuinfo")
	return strings.Contains(string(info), " cpuid_fault")
}

// listed returns the CPUs that are in a kernel list such as "0-7,16".
func listed(cpus []int, list string) []int {
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool {
		for span := range strings.SplitSeq(strings.TrimSpace(list), ",") {
			ends := strings.Split(span, "-")
			first, err := strconv.Atoi(ends[0])
			last, _ := strconv.Atoi(ends[len(ends)-1])
			if err == nil && first <= cpu && cpu <= last {
				return false
			}
		}
		return true
	})
}

// performanceCores returns the allowed ones, if the CPU is hybrid.
func performanceCores() (cpus []int, hybrid bool) {
	list, err := os.ReadFile(performanceCoresFile)
	return listed(AllowedCPUs(), string(list)), err == nil
}

func onlyEfficiencyCores() bool {
	cpus, hybrid := performanceCores()
	return hybrid && len(cpus) == 0
}

func usableCPUs(counter Counter) []int {
	if cpus, _ := performanceCores(); counter != Software && len(cpus) > 0 {
		return cpus
	}
	return AllowedCPUs()
}

// NoSyscallBuffer is the flag of `rr record` that stops the program at every system call.
const NoSyscallBuffer = "--no-syscall-buffer"

// RecordFlags returns the flags of `rr record` for one recording, and a function to call when it ends.
//
// They bind it to the least busy CPU, taking CPUs in turn. Every replay runs on
// the CPU that recorded, and rr's own choice cannot see into other sandboxes.
func (h *Host) RecordFlags(counter Counter) (flags []string, release func()) {
	found, probed := h.verdictOn(counter)
	return h.recordFlags(counter, found.unbuffered || (!probed && counter == Software && !h.buffered))
}

func (h *Host) recordFlags(counter Counter, unbuffered bool) (flags []string, release func()) {
	cpus := usableCPUs(counter)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	next, _ := slices.BinarySearch(cpus, h.lastCPU+1)
	cpu := slices.MinFunc(slices.Concat(cpus[next:], cpus[:next]), func(a, b int) int { return h.recordings[a] - h.recordings[b] })
	h.recordings[cpu]++
	h.lastCPU = cpu
	flags = []string{"--bind-to-cpu=" + strconv.Itoa(cpu)}
	if unbuffered {
		flags = append(flags, NoSyscallBuffer)
	}
	return flags, func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.recordings[cpu]--
	}
}
