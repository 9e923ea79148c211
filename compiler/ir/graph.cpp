#include "compiler/ir/graph.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "compiler/ir/speculation.h"

namespace relight {
namespace {

constexpr uint64_t last_position = uint64_t{1} << 63;
constexpr uint64_t append_gap = uint64_t{1} << 36;

}  // namespace

Var::Var(Node* node, uint32_t id, TypePtr static_type)
    : type(std::move(static_type)), node_(node), id_(id) {}

const Fact& Var::fact() const {
  static const Fact& unknown = *new Fact();
  return fact_ != nullptr ? *fact_ : unknown;
}

void Var::set_fact(Fact known) {
  if (fact_ != nullptr) {
    *fact_ = std::move(known);
  } else if (!std::holds_alternative<Unknown>(known)) {
    fact_ = std::make_unique<Fact>(std::move(known));
  }
}

size_t Var::index() const {
  return std::ranges::find(node_->outputs(), this) - node_->outputs().begin();
}

void Var::replace_uses_with(Var* other) {
  if (other == this) return;
  while (!uses_.empty()) uses_.back().node->set_input(uses_.back().index, other);
}

const Value* Var::constant() const {
  return node_->is(NodeKind::constant) ? &node_->get<Value>() : nullptr;
}

Node::Node(Graph& graph, uint32_t id, NodeKind kind, const Operator* op)
    : graph_(graph), id_(id), kind_(kind), op_(op) {}

std::string_view Node::name() const { return op_ != nullptr ? op_->schema.name : kind_name(kind_); }

void Node::add_input(Var* input) {
  use_positions_.push_back(input->uses_.size());
  input->uses_.push_back({this, static_cast<uint32_t>(inputs_.size())});
  inputs_.push_back(input);
}

void Node::drop_use(size_t index) {
  std::vector<Use>& uses = inputs_[index]->uses_;
  const uint32_t position = use_positions_[index];
  const Use last = uses.back();
  uses[position] = last;
  last.node->use_positions_[last.index] = position;
  uses.pop_back();
}

void Node::set_input(size_t index, Var* input) {
  drop_use(index);
  inputs_[index] = input;
  use_positions_[index] = input->uses_.size();
  input->uses_.push_back({this, static_cast<uint32_t>(index)});
}

void Node::remove_input(size_t index) {
  for (size_t later = index + 1; later < inputs_.size(); ++later) {
    set_input(later - 1, inputs_[later]);
  }
  drop_use(inputs_.size() - 1);
  inputs_.pop_back();
  use_positions_.pop_back();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it misses the move through the allocator.
Var* Node::add_output(TypePtr type) {
  outputs_.push_back(
      &graph_.parts_->vars.emplace_back(this, graph_.parts_->vars.size(), std::move(type)));
  return outputs_.back();
}

void Node::remove_output(size_t index) {
  assert(outputs_[index]->uses().empty());
  outputs_.erase(outputs_.begin() + static_cast<ptrdiff_t>(index));
}

bool Node::has_uses() const {
  return std::ranges::any_of(outputs(), [](const Var* output) { return !output->uses().empty(); });
}

Block* Node::add_block() {
  blocks_.push_back(&graph_.parts_->blocks.emplace_back(graph_, this));
  return blocks_.back();
}

Node* Node::owner() const { return parent_->owner(); }

void Node::unlink() {
  if (previous_ != nullptr) previous_->next_ = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
  parent_ = nullptr;
  previous_ = next_ = nullptr;
}

void Node::move_before(Node* anchor) {
  assert(anchor != this && !anchor->is(NodeKind::parameters));
  unlink();
  parent_ = anchor->parent_;
  previous_ = anchor->previous_;
  next_ = anchor;
  previous_->next_ = next_->previous_ = this;
  take_position();
}

/// Where there is no gap, spreads out the fewest neighbours that leave room to spare, which takes
/// amortized logarithmic time.
void Node::take_position() {
  Node* low = previous_;
  Node* high = next_;
  uint64_t count = 1;
  while (high->position_ - low->position_ <= count * count) {
    if (high->next_ != nullptr) {
      high = high->next_;
    } else {
      low = low->previous_;
    }
    ++count;
  }
  const uint64_t gap = std::min((high->position_ - low->position_) / (count + 1), append_gap);
  for (Node* node = low->next_; node != high; node = node->next_) {
    node->position_ = node->previous_->position_ + gap;
  }
}

void Node::erase() {
  for (Block* block : blocks_) {
    for (Node* node = block->tail(); node != nullptr;)
      std::exchange(node, node->previous_)->erase();
  }
  assert(!has_uses());
  while (!inputs_.empty()) remove_input(inputs_.size() - 1);
  unlink();
}

bool Node::is_before(const Node* other) const {
  const Node* a = this;
  const Node* b = other;
  if (a->parent_ == b->parent_) return a->position_ < b->position_;

  const int difference = a->parent_->depth() - b->parent_->depth();
  for (int step = 0; step < difference; ++step) a = a->owner();
  for (int step = 0; step > difference; --step) b = b->owner();
  if (a == b) return difference < 0;
  while (a->parent_ != b->parent_) {
    if (a->owner() == b->owner()) return a->parent_ == a->owner()->block(0);
    a = a->owner();
    b = b->owner();
  }
  return a->position_ < b->position_;
}

bool Node::dominates(const Node* other) const {
  while (other != nullptr && other->parent_ != parent_) other = other->owner();
  return other != nullptr && position_ < other->position_;
}

Node* Node::ancestor_in(const Block* block) {
  Node* node = this;
  while (node != nullptr && node->parent_ != block) node = node->owner();
  return node;
}

Block::Block(Graph& graph, Node* owner)
    : owner_(owner),
      head_(graph.create(NodeKind::parameters)),
      tail_(graph.create(NodeKind::results)) {
  head_->parent_ = tail_->parent_ = this;
  head_->next_ = tail_;
  tail_->previous_ = head_;
  tail_->position_ = last_position;
  if (owner != nullptr) head_->location = tail_->location = owner->location;
}

int Block::depth() const { return owner_ == nullptr ? 0 : owner_->parent()->depth() + 1; }

std::vector<Node*> Block::nodes() const {
  std::vector<Node*> nodes;
  for (Node* node = head_->next(); node != tail_; node = node->next()) nodes.push_back(node);
  return nodes;
}

std::vector<Node*> Block::nodes_recursively() const {
  std::vector<Node*> nodes;
  for_each_within(this, [&](Node* node) {
    if (!node->is(NodeKind::parameters) && !node->is(NodeKind::results)) nodes.push_back(node);
  });
  return nodes;
}

Graph::Graph()
    : speculation_(std::make_unique<Speculation>()),
      body_(&parts_->blocks.emplace_back(*this, nullptr)) {}

Graph::~Graph() = default;

std::shared_ptr<const Block> Graph::take_body() {
  std::shared_ptr<const Block> old(std::exchange(parts_, std::make_shared<Parts>()), body_);
  body_ = &parts_->blocks.emplace_back(*this, nullptr);
  return old;
}

void Graph::clear() {
  take_body();
  symbols_ = std::make_shared<SymbolTable>();
  speculation_->origins.clear();
  speculation_->facts.clear();
}

Node* Graph::create(NodeKind kind, const Operator* op) {
  return &parts_->nodes.emplace_back(*this, node_count(), kind, op);
}

std::string_view kind_name(NodeKind kind) {
  switch (kind) {
    case NodeKind::parameters:
      return "prim::Param";
    case NodeKind::results:
      return "prim::Return";
    case NodeKind::constant:
      return "prim::Constant";
    case NodeKind::uninitialized:
      return "prim::Uninitialized";
    case NodeKind::call:
      break;
    case NodeKind::branch:
      return "prim::If";
    case NodeKind::loop:
      return "prim::Loop";
    case NodeKind::make_tuple:
      return "prim::TupleConstruct";
    case NodeKind::unpack_tuple:
      return "prim::TupleUnpack";
    case NodeKind::make_list:
      return "prim::ListConstruct";
    case NodeKind::unpack_list:
      return "prim::ListUnpack";
    case NodeKind::make_dict:
      return "prim::DictConstruct";
    case NodeKind::make_object:
      return "prim::CreateObject";
    case NodeKind::get_attribute:
      return "prim::GetAttr";
    case NodeKind::set_attribute:
      return "prim::SetAttr";
    case NodeKind::cast:
      return "prim::unchecked_cast";
    case NodeKind::is_instance:
      return "prim::isinstance";
    case NodeKind::resume_point:
      return "prim::ResumePoint";
    case NodeKind::profile:
      return "prim::Profile";
    case NodeKind::guard:
      return "prim::Guard";
    case NodeKind::bail_out:
      return "prim::BailOut";
    case NodeKind::evaluate:
      return "prim::Evaluate";
    case NodeKind::view:
      return "prim::View";
    case NodeKind::element:
      return "prim::Element";
    case NodeKind::fusion_group:
      return "prim::FusionGroup";
  }
  return {};
}

}  // namespace relight
