// Makes and compares trees, with none of the program's code.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <ctime>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace reconq::mirror_test {

/// Throws std::system_error for a negative result.
int must(long result);

std::string read_file(const std::string& path);
/// Rewrites a file in place, or creates it.
void write_file(const std::string& path, std::string_view contents);
void make_directory(const std::string& path);
void make_link(const std::string& path, const std::string& text);
void move(const std::string& from, const std::string& to);
void set_mode(const std::string& path, mode_t mode);
void set_time(const std::string& path, timespec time);
struct stat status_of(const std::string& path);
bool exists(const std::string& path);
/// At any depth, and whatever the permissions. It follows no link.
void remove_tree(const std::string& path);

/// The mode, time and contents of each path, the root included.
using Snapshot = std::map<std::string, std::string>;
Snapshot snapshot(const std::string& root);
/// The first few differences, or nothing.
std::string differences(const Snapshot& wanted, const Snapshot& found);

/// Rechecks what another process is to bring about, up to a deadline.
bool eventually(const std::function<bool()>& condition);

}  // namespace reconq::mirror_test
