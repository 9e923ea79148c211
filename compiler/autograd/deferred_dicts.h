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
  bool has_pending_writes() const;

  /// Is told of each value that is put into a dict, and of the node that puts it there.
  using OnStore = std::function<void(Var* value, Node* store)>;

  /// Makes all writes in front of `anchor`, and forgets all dicts.
  void commit(Node* anchor, const OnStore& on_store);
  /// Does so for the dicts that the node could see.
  void commit_for(Node* node, const OnStore& on_store);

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

  void write_out(const Contents& contents, Node* anchor, const OnStore& on_store);
  Contents& contents_of(Var* dict);
  bool follow_key(Node* call, Contents& contents);
  void follow_deletion(Node* call, Contents& contents);
  bool follow_whole(Node* call, Contents contents);

  Editor& editor_;
  std::vector<Contents> dicts_;
};

}  // namespace relight
