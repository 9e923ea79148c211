#pragma once

#include <cstdint>

namespace relight {

/// The instructions of Python's pickle machine that PyTorch's files use. Integers in operands are
/// little-endian, and a digit in a name counts the operand's bytes.
enum class PickleOpcode : uint8_t {
  protocol = 0x80,
  frame = 0x95,
  stop = '.',
  mark = '(',

  none = 'N',
  true_value = 0x88,
  false_value = 0x89,
  unsigned1 = 'K',
  unsigned2 = 'M',
  signed4 = 'J',
  long_integer = 0x8A,  ///< A byte count, then two's complement.
  floating = 'G',       ///< Big-endian.
  string1 = 0x8C,
  string4 = 'X',

  empty_tuple = ')',
  single = 0x85,
  pair = 0x86,
  triple = 0x87,
  tuple = 't',  ///< Takes everything above the mark, as `append_all` and `set_items` do.
  empty_list = ']',
  append = 'a',
  append_all = 'e',
  empty_dict = '}',
  set_item = 's',
  set_items = 'u',

  remember1 = 'q',
  remember4 = 'r',
  remember_next = 0x94,
  recall1 = 'h',
  recall4 = 'j',

  global = 'c',  ///< A module and a name, each on a line.
  stack_global = 0x93,
  call = 'R',
  new_object = 0x81,
  set_state = 'b',
  persistent_id = 'Q',
};

}  // namespace relight
