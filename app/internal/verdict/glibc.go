package verdict

var glibc = dialect{
	runtime: Glibc,
	announcements: []announcement{
		announce(Abort, "Fatal glibc error", `(Fatal glibc error: .*)`),
		announce(Assertion, "Assertion ", `(Assertion .* failed)\.?$`),
		announce(Assertion, "Assertion failed: ", `(Assertion failed: .*)`), // musl's
		announce(Abort, "*** ", `^(\*\*\* .* \*\*\*.*)`),
		announce(Abort, "(): ", `^((?:free|malloc|realloc|munmap_chunk|mremap_chunk|malloc_consolidate|tcache_thread_shutdown)\(\): .*)`),
		announce(Abort, "corrupt", `^((?:double free|corrupted ).*)`),
	},
}
