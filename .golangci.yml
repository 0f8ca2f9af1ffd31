version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  settings:
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008] # the defaults, but naming an embedded field is often clearer
  exclusions:
    presets: [std-error-handling] # Close, Remove and printing; code that writes a file checks its Close anyway
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
