#pragma once

#include <functional>
#include <vector>

#include "compiler/passes/editor.h"

namespace relight {

/// Follows the entries of dicts through straight-line code, and puts off the writes to them.
///
/// Force fields hand all their tensors from layer to layer in a dict. Each write would be an
/// effect, behind which a guard would have to resume with all the history so far.
class DeferredDicts {
 public:
  explicit DeferredDicts(Editor& editor) : editor_(editor) {}

  /// Takes note of a node that makes, reads or writes a dict, and erases it if it is answered or
  /// put off. Returns false for any other node, and where a key or the contents are not known.
  bool follow(Node* node);
  /// Whether the node could see a dict that lacks some writes.
  bool would_miss_writes(const Node* node) const;
  bool has_pending_writes() const;

  /// Makes the writes in front of `anchor`, tells `on_store` of each value, and forgets all dicts.
  /// Returns whether there were any.
  bool commit(Node* anchor, const std::function<void(Var*)>& on_store);

 private:
  struct Entry {
    Var* key;
    Var* value;
    bool is_pending;
  };
  struct Contents {
    Var* dict;
    /// Whether the graph has made the dict, so that no other variable can be the same one.
    bool is_local;
    /// Whether `entries` has all of them, in their order.
    bool is_complete;
    std::vector<Entry> entries;
    /// The keys that are still to be taken out of the dict, before any entry is put in.
    std::vector<Var*> deleted;

    /// Whether the lack of an entry for this key shows that the dict has none.
    bool would_know(const Var* key) const;
    Entry* find(const Var* key);
    void set(Var* key, Var* value, bool is_pending);
    bool has_pending_writes() const;
  };

  Contents& contents_of(Var* dict);
  bool follow_key(Node* call, Contents& contents);
  void follow_deletion(Node* call, Contents& contents);
  bool follow_whole(Node* call, Contents contents);

  Editor& editor_;
  std::vector<Contents> dicts_;
};

}  // namespace relight
