// Says which sanitizer is compiled in. g++ and clang tell in different ways.
#pragma once

#if defined(__has_feature)
#define RECONQ_HAS_FEATURE(name) __has_feature(name)
#else
#define RECONQ_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || RECONQ_HAS_FEATURE(address_sanitizer)
#define RECONQ_ASAN 1
#endif

#if defined(__SANITIZE_THREAD__) || RECONQ_HAS_FEATURE(thread_sanitizer)
#define RECONQ_TSAN 1
#endif
