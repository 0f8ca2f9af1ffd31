version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  exclusions:
    presets: [std-error-handling] # Close, Remove and printing; code that writes a file checks its Close anyway
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
