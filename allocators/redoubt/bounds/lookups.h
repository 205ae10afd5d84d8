// Emits the arithmetic of layout.h for each origin, where it is expected to run least often.
#ifndef REDOUBT_BOUNDS_LOOKUPS_H
#define REDOUBT_BOUNDS_LOOKUPS_H

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

#include "layout.h"
#include "origins.h"

namespace redoubt {

struct Bounds {
    Value *start, *end;
    Value *room; // from the origin to the end, signed; null if it is not at hand
};

class Lookups {
public:
    Lookups(Function &function, DominatorTree &tree, BlockFrequencyInfo &frequencies)
        : function(function), tree(tree), frequencies(frequencies),
          word(Type::getInt64Ty(function.getContext())) {}

    void request(Value *origin, Instruction *at) {
        Instruction *&first = requests[origin][at->getParent()];
        if (!first || at->comesBefore(first)) first = at;
    }

    // Call it once, after the last request and before any block is split.
    void emit() {
        choose_carried();
        for (PHINode *phi : carried) begin_carrying(phi);
        for (auto &[origin, places] : requests) {
            if (is_carried(origin) || !may_be_heap(origin)) continue;
            for (BasicBlock *block : cheapest_blocks(origin)) {
                Instruction *first = places.lookup(block);
                emitted[{origin, block}] = look_up(origin, first ? first : block->getTerminator());
            }
        }
        for (PHINode *phi : carried) finish_carrying(phi);
    }

    Bounds bounds_of(Value *origin, BasicBlock *block) const {
        if (!may_be_heap(origin)) {
            return {ConstantInt::get(word, 0), ConstantInt::get(word, INT64_MAX), nullptr};
        }
        while (!emitted.count({origin, block})) block = parent_of(block);
        return emitted.lookup({origin, block});
    }

    // Most checks need only the end, or only the room.
    void erase_unused() {
        SmallVector<WeakTrackingVH> parts;
        for (auto &[place, bounds] : emitted) parts.append({bounds.start, bounds.end, bounds.room});
        for (Value *part : parts) {
            if (auto *phi = dyn_cast_or_null<PHINode>(part)) {
                RecursivelyDeleteDeadPHINode(phi);
            } else if (part) {
                RecursivelyDeleteTriviallyDeadInstructions(part);
            }
        }
    }

private:
    // Carried bounds hold registers, so they must save well over the look-ups that they cost.
    static constexpr double CARRYING_MARGIN = 2;

    Function &function;
    DominatorTree &tree;
    BlockFrequencyInfo &frequencies;
    IntegerType *word;
    Value *directory = nullptr;
    MapVector<Value *, SmallMapVector<BasicBlock *, Instruction *, 4>> requests;
    MapVector<std::pair<Value *, BasicBlock *>, Bounds> emitted;
    // Origins whose bounds come round a loop beside them, instead of being looked up each turn.
    SetVector<PHINode *> carried;

    double frequency_of(BasicBlock *block) const {
        return double(frequencies.getBlockFreq(block).getFrequency());
    }

    BasicBlock *parent_of(BasicBlock *block) const { return tree[block]->getIDom()->getBlock(); }

    bool is_carried(Value *origin) const { return carried.contains(dyn_cast<PHINode>(origin)); }

    // Blocks that between them dominate every request for the origin, at the least total frequency.
    SmallVector<BasicBlock *> cheapest_blocks(Value *origin) const {
        auto places = requests.find(origin);
        if (places == requests.end()) return {};
        auto *definition = dyn_cast<Instruction>(origin);
        BasicBlock *top = definition ? definition->getParent() : &function.getEntryBlock();
        SmallSetVector<BasicBlock *, 16> reached;
        for (auto [block, first] : places->second) {
            while (reached.insert(block) && block != top) block = parent_of(block);
        }
        SmallVector<BasicBlock *> deepest_first = reached.takeVector();
        llvm::sort(deepest_first, [&](BasicBlock *one, BasicBlock *other) {
            return tree[one]->getLevel() > tree[other]->getLevel();
        });
        struct Plan {
            double cost = 0;
            SmallVector<BasicBlock *> blocks;
        };
        DenseMap<BasicBlock *, Plan> below;
        for (BasicBlock *block : deepest_first) {
            Plan plan = std::move(below[block]);
            bool is_too_early = block == top && definition && definition->isTerminator();
            if (places->second.count(block) || (frequency_of(block) < plan.cost && !is_too_early)) {
                plan = {frequency_of(block), {block}};
            }
            if (block == top) return plan.blocks;
            Plan &above = below[parent_of(block)];
            above.cost += plan.cost;
            above.blocks.append(plan.blocks);
        }
        llvm_unreachable("an origin dominates its uses");
    }

    void choose_carried() {
        DenseMap<Value *, double> costs;
        for (auto &[origin, places] : requests) {
            if (!isa<PHINode>(origin)) continue;
            for (BasicBlock *block : cheapest_blocks(origin)) costs[origin] += frequency_of(block);
        }
        for (auto &[origin, places] : requests) {
            if (isa<PHINode>(origin) && !is_carried(origin)) {
                carry_if_cheaper(cast<PHINode>(origin), costs);
            }
        }
    }

    void carry_if_cheaper(PHINode *origin, const DenseMap<Value *, double> &costs) {
        SmallSetVector<PHINode *, 8> web;
        web.insert(origin);
        double saved = 0, spent = 0;
        for (size_t i = 0; i < web.size(); i++) {
            PHINode *phi = web[i];
            saved += costs.lookup(phi);
            for (auto [value, from] : zip(phi->incoming_values(), phi->blocks())) {
                if (value == from->getTerminator()) return;
                if (auto *next = dyn_cast<PHINode>(value)) {
                    if (!is_carried(next)) web.insert(next);
                } else if (may_be_heap(value)) {
                    auto *definition = dyn_cast<Instruction>(value);
                    BasicBlock *top = definition ? definition->getParent() : &function.front();
                    spent += std::min(frequency_of(from), frequency_of(top));
                }
            }
        }
        if (spent * CARRYING_MARGIN < saved) carried.insert(web.begin(), web.end());
    }

    void begin_carrying(PHINode *phi) {
        IRBuilder<> builder(phi);
        unsigned count = phi->getNumIncomingValues();
        emitted[{phi, phi->getParent()}] = {builder.CreatePHI(word, count),
                                            builder.CreatePHI(word, count), nullptr};
        for (auto [value, from] : zip(phi->incoming_values(), phi->blocks())) {
            request(value, from->getTerminator());
        }
    }

    void finish_carrying(PHINode *phi) {
        Bounds bounds = bounds_of(phi, phi->getParent());
        for (auto [value, from] : zip(phi->incoming_values(), phi->blocks())) {
            Bounds incoming = bounds_of(value, from);
            cast<PHINode>(bounds.start)->addIncoming(incoming.start, from);
            cast<PHINode>(bounds.end)->addIncoming(incoming.end, from);
        }
    }

    Value *load_directory() {
        IRBuilder<> builder(&function.front(), function.front().getFirstInsertionPt());
        Type *pointer = builder.getPtrTy();
        Value *symbol = function.getParent()->getOrInsertGlobal(DIRECTORY_SYMBOL, pointer);
        LoadInst *load = builder.CreateLoad(pointer, symbol);
        load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(function.getContext(), {}));
        return load;
    }

    Bounds look_up(Value *origin, Instruction *before) {
        if (!directory) directory = load_directory();
        IRBuilder<> builder(before);
        Value *address = builder.CreatePtrToInt(origin, word);
        // The mask keeps any value at all inside the directory.
        Value *chunk = builder.CreateAnd(builder.CreateLShr(address, CHUNK_SHIFT), CHUNK_COUNT - 1);
        Value *entry_offset = builder.CreateMul(chunk, builder.getInt64(sizeof(struct entry)));
        Value *entry = builder.CreatePtrAdd(directory, entry_offset);
        auto field = [&](size_t offset) {
            Value *place = builder.CreatePtrAdd(entry, builder.getInt64(ENTRIES_OFFSET + offset));
            return builder.CreateLoad(word, place);
        };
        Value *scaled = builder.CreateMul(address, field(offsetof(struct entry, reciprocal)));
        Value *biased = builder.CreateAdd(scaled, field(offsetof(struct entry, bias)));
        Value *slot = builder.CreateAShr(biased, FRACTION_BITS);
        Value *end = builder.CreateLoad(word, builder.CreateGEP(word, directory, slot));
        Value *skipped = builder.CreateMul(slot, field(offsetof(struct entry, slot_bytes)));
        Value *start = builder.CreateAdd(skipped, field(offsetof(struct entry, origin)));
        return {start, end, builder.CreateSub(end, address)};
    }
};

} // namespace redoubt

#endif
