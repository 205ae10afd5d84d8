// Traces a pointer back through arithmetic to its origin: the argument, load, call or integer that
// it came from. Escapes are checked, so an origin lies inside its block and names it.
#ifndef REDOUBT_BOUNDS_ORIGINS_H
#define REDOUBT_BOUNDS_ORIGINS_H

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

namespace redoubt {
using namespace llvm;

inline bool may_be_heap(const Value *origin) {
    auto *argument = dyn_cast<Argument>(origin);
    return !isa<Constant, AllocaInst>(origin) && !(argument && argument->hasByValAttr());
}

class Origins {
public:
    explicit Origins(const DataLayout &layout) : layout(layout) {}

    struct Trace {
        WeakTrackingVH origin; // a constant if the pointer cannot be in the heap
        bool only_rises;       // the pointer cannot lie below its origin
    };

    Trace trace(Value *pointer) {
        bool only_rises = true;
        for (; Value *base = base_of(pointer); pointer = base) only_rises &= rises(pointer);
        Trace traced = trace_choice(pointer);
        return {traced.origin, traced.only_rises && only_rises};
    }

    // Completes the origins that `trace` has returned. Call it once, after the last trace.
    void finish() {
        for (size_t i = 0; i < twins.size(); i++) {
            auto [choice, twin] = twins[i];
            for (Use &option : options_of(choice)) {
                Value *origin = trace(option).origin;
                twin->setOperand(option.getOperandNo(), origin);
            }
        }
        while (drop_needless_twins()) {}
    }

private:
    // An index this short cannot wrap an address around, whatever it is scaled by.
    static constexpr unsigned SAFE_OFFSET_BITS = 56;

    const DataLayout &layout;
    DenseMap<Value *, Trace> traced_choices;
    // Where a phi or select chooses between pointers, a twin chooses between their origins.
    std::vector<std::pair<Instruction *, Instruction *>> twins;

    static Value *base_of(Value *pointer) {
        if (auto *step = dyn_cast<GetElementPtrInst>(pointer)) return step->getPointerOperand();
        if (auto *frozen = dyn_cast<FreezeInst>(pointer)) return frozen->getOperand(0);
        auto *call = dyn_cast<IntrinsicInst>(pointer);
        return call ? getArgumentAliasingToReturnedPointer(call, false) : nullptr;
    }

    static iterator_range<Use *> options_of(Instruction *choice) {
        return drop_begin(choice->operands(), isa<SelectInst>(choice));
    }

    bool rises(Value *derived) const {
        auto *step = dyn_cast<GetElementPtrInst>(derived);
        if (!step) return isa<FreezeInst>(derived);
        for (auto index = gep_type_begin(step); index != gep_type_end(step); ++index) {
            if (index.isStruct()) continue;
            KnownBits bits = computeKnownBits(index.getOperand(), layout);
            uint64_t stride = index.getSequentialElementStride(layout).getKnownMinValue();
            unsigned offset_bits = bits.countMaxActiveBits() + llvm::bit_width(stride);
            if (!bits.isNonNegative() || offset_bits > SAFE_OFFSET_BITS) return false;
        }
        return true;
    }

    Trace trace_choice(Value *pointer) {
        if (!isa<PHINode, SelectInst>(pointer)) return {pointer, true};
        if (auto known = traced_choices.find(pointer); known != traced_choices.end()) {
            return known->second;
        }
        SmallSetVector<Value *, 16> reached;
        SmallVector<Value *> sources;
        bool is_derived = false, only_rises = true;
        reached.insert(pointer);
        for (size_t i = 0; i < reached.size(); i++) {
            Value *value = reached[i];
            if (Value *base = base_of(value)) {
                is_derived = true;
                only_rises = only_rises && rises(value);
                reached.insert(base);
            } else if (isa<PHINode, SelectInst>(value)) {
                for (Value *option : options_of(cast<Instruction>(value))) reached.insert(option);
            } else {
                sources.push_back(value);
            }
        }
        Value *origin = pointer;
        if (none_of(sources, may_be_heap)) {
            origin = Constant::getNullValue(pointer->getType());
        } else if (sources.size() == 1) {
            origin = sources.front();
        } else if (is_derived) {
            origin = make_twin(cast<Instruction>(pointer));
        }
        return traced_choices[pointer] = {origin, only_rises};
    }

    Instruction *make_twin(Instruction *choice) {
        Instruction *twin = choice->clone();
        twin->insertAfter(choice);
        twins.push_back({choice, twin});
        return twin;
    }

    // A pointer that only walks through a loop keeps the origin that it entered with.
    bool drop_needless_twins() {
        size_t count = twins.size();
        erase_if(twins, [](auto pair) {
            auto *twin = dyn_cast<PHINode>(pair.second);
            Value *only = twin ? twin->hasConstantValue() : nullptr;
            if (!only) return false;
            twin->replaceAllUsesWith(only);
            twin->eraseFromParent();
            return true;
        });
        return twins.size() < count;
    }
};

} // namespace redoubt

#endif
