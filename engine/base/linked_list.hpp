// A doubly linked list of objects that hold their own links, so that nothing here can fail. Plain
// sequential code.
#pragma once

namespace reconq::detail {

/// The base of an element, which is in at most one list at a time.
template <class T>
class Links {
 public:
  T* previous = nullptr;
  T* next = nullptr;

 private:
  friend T;
  Links() = default;
};

template <class T>
class LinkedList {
 public:
  /// Null if the list is empty.
  [[nodiscard]] T* front() const noexcept { return front_; }
  [[nodiscard]] T* back() const noexcept { return back_; }

  /// Inserts `item` after `previous`, or at the front if `previous` is null.
  void insert_after(T* previous, T& item) noexcept {
    link(previous, item, previous == nullptr ? front_ : previous->next);
  }
  void push_front(T& item) noexcept { link(nullptr, item, front_); }
  void push_back(T& item) noexcept { link(back_, item, nullptr); }

  void erase(T& item) noexcept {
    (item.previous == nullptr ? front_ : item.previous->next) = item.next;
    (item.next == nullptr ? back_ : item.next->previous) = item.previous;
  }

 private:
  void link(T* previous, T& item, T* next) noexcept {
    item.previous = previous;
    item.next = next;
    (previous == nullptr ? front_ : previous->next) = &item;
    (next == nullptr ? back_ : next->previous) = &item;
  }

  T* front_ = nullptr;
  T* back_ = nullptr;
};

}  // namespace reconq::detail
