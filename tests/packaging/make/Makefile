CXXFLAGS += -std=c++20 $(shell pkg-config --cflags reconq)
LDLIBS += $(shell pkg-config --libs reconq)

quick_start: quick_start.cpp
