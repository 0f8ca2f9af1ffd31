OUT ?= softticks.so
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror -fvisibility=hidden

# One translation unit builds several times faster than one for each file.
$(OUT): $(wildcard *.cc *.h)
	printf '#include "%s"\n' $(sort $(wildcard *.cc)) | \
		$(CXX) $(CXXFLAGS) -shared -fPIC -x c++ - -o $@ -lZydis
