"""The half of rrscope that needs gdb's symbols and values."""
