project('quick_start', 'cpp', default_options: ['cpp_std=c++20'])

executable('quick_start', 'quick_start.cpp', dependencies: dependency('reconq', version: '>=0.1'))
