OUT ?= softticks.so
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror

$(OUT): $(wildcard *.cc *.h)
	$(CXX) $(CXXFLAGS) -shared -fPIC $(wildcard *.cc) -o $@ -lZydis
