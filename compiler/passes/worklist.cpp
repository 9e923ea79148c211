#include "compiler/passes/worklist.h"

namespace relight {

void run_to_fixed_point(Editor& editor, std::span<const Rule> rules) {
  editor.touch_all();
  while (Node* node = editor.next_touched()) {
    for (const Rule& rule : rules) {
      if (node->parent() == nullptr) break;
      rule(editor, node);
    }
  }
}

}  // namespace relight
