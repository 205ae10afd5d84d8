// Turns sites into as few checks as will cover them, and emits each.
#ifndef REDOUBT_BOUNDS_CHECKS_H
#define REDOUBT_BOUNDS_CHECKS_H

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "lookups.h"
#include "origins.h"
#include "sites.h"

namespace redoubt {

// The bytes from `base + low` to `base + high`, and `length` more if there is one, must lie in the
// block of `origin`.
struct Check {
    Instruction *at;
    Value *origin, *base;
    int64_t low, high;
    Value *length;
    int use;
    bool base_only_rises;
    Bounds bounds;

    bool may_underflow() const { return low < 0 || !base_only_rises; }
};

class CheckPlanner {
public:
    CheckPlanner(const DataLayout &layout, DominatorTree &tree) : layout(layout), tree(tree) {}

    // A site must come after those that dominate it.
    std::vector<Check> plan(const std::vector<Site> &sites) {
        Origins origins(layout);
        std::vector<std::pair<Check, Origins::Trace>> traced;
        for (const Site &site : sites) {
            Check check = check_for(site);
            traced.push_back({check, origins.trace(check.base)});
        }
        origins.finish();
        for (auto &[check, trace] : traced) {
            check.origin = trace.origin;
            check.base_only_rises = trace.only_rises;
            if (is_needed(check) && !is_covered(check)) keep(check);
        }
        return std::move(checks);
    }

private:
    // Longer offsets and lengths are left to run time, so that no sum of them overflows here.
    static constexpr unsigned CONSTANT_BITS = 31;
    // These bound the search in very long functions.
    static constexpr size_t MOST_COMPARED = 64, MOST_SCANNED = 256;

    const DataLayout &layout;
    DominatorTree &tree;
    std::vector<Check> checks;
    DenseMap<Value *, SmallVector<size_t>> checks_by_base;

    Check check_for(const Site &site) const {
        Check check{site.at, nullptr, site.pointer, 0, 0, site.length, site.use, false, {}};
        while (auto *step = dyn_cast<GetElementPtrInst>(check.base)) {
            APInt offset(64, 0);
            if (!step->accumulateConstantOffset(layout, offset)) break;
            if (!(offset + check.low).isSignedIntN(CONSTANT_BITS)) break;
            check.low = check.high = (offset + check.low).getSExtValue();
            check.base = step->getPointerOperand();
        }
        auto *length = dyn_cast<ConstantInt>(site.length);
        if (length && length->getValue().isIntN(CONSTANT_BITS)) {
            check.high += length->getSExtValue();
            check.length = nullptr;
        }
        return check;
    }

    static bool is_needed(const Check &check) {
        bool is_empty = !check.length && check.low == check.high;
        bool is_origin = check.base == check.origin && check.low == 0;
        return may_be_heap(check.origin) && !(is_empty && (is_origin || check.use != USE_ESCAPE));
    }

    // Widens an earlier check to cover this one, if nothing can part the two.
    bool is_covered(const Check &check) {
        if (check.length) return false;
        ArrayRef<size_t> earlier_checks = checks_by_base[check.base];
        for (size_t index : reverse(earlier_checks.take_back(MOST_COMPARED))) {
            Check &earlier = checks[index];
            if (leads_straight_to(earlier.at, check.at)) {
                earlier.low = std::min(earlier.low, check.low);
                earlier.high = std::max(earlier.high, check.high);
                earlier.use |= check.use;
                return true;
            }
            bool holds_low = earlier.low <= check.low || !check.may_underflow();
            bool is_as_strict = earlier.use != USE_ESCAPE || check.use == USE_ESCAPE;
            if (holds_low && check.high <= earlier.high && is_as_strict &&
                tree.dominates(earlier.at->getParent(), check.at->getParent())) {
                return true;
            }
        }
        return false;
    }

    // A call may never return, or may resize the block.
    static bool leads_straight_to(const Instruction *from, const Instruction *to) {
        for (size_t i = 0; from && i < MOST_SCANNED; i++, from = from->getNextNode()) {
            if (from == to) return true;
            if (isa<CallBase>(from) && !isa<IntrinsicInst>(from)) return false;
        }
        return false;
    }

    void keep(const Check &check) {
        if (!check.length) checks_by_base[check.base].push_back(checks.size());
        checks.push_back(check);
    }
};

// Calls the library on behalf of a failed check. It saves the registers itself, so that the code
// around a check need not.
inline Function *second_opinion(Module &module) {
    const char *name = CHECK_SYMBOL ".saving";
    if (Function *known = module.getFunction(name)) return known;
    IRBuilder<> builder(module.getContext());
    FunctionCallee callee =
        module.getOrInsertFunction(CHECK_SYMBOL, builder.getVoidTy(), builder.getPtrTy(),
                                   builder.getPtrTy(), builder.getInt64Ty(), builder.getInt32Ty());
    Function *saving = Function::createWithDefaultAttr(
        callee.getFunctionType(), GlobalValue::InternalLinkage, 0, name, &module);
    saving->setCallingConv(CallingConv::PreserveMost);
    for (auto attribute : {Attribute::Cold, Attribute::NoInline, Attribute::NoUnwind}) {
        saving->addFnAttr(attribute);
    }
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", saving));
    builder.CreateCall(callee, SmallVector<Value *>(make_pointer_range(saving->args())));
    builder.CreateRetVoid();
    return saving;
}

inline Value *emit_failure_test(IRBuilder<> &builder, const Check &check) {
    Value *base = builder.CreatePtrToInt(check.base, builder.getInt64Ty());
    auto base_plus = [&](int64_t offset) {
        return offset ? builder.CreateAdd(base, builder.getInt64(offset)) : base;
    };
    Value *fails;
    if (check.length) {
        Value *room = builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, check.bounds.end,
                                                    base_plus(check.high));
        fails = builder.CreateICmpUGT(check.length, room);
    } else if (check.base == check.origin && check.bounds.room) {
        fails = builder.CreateICmpSLT(check.bounds.room, builder.getInt64(check.high));
    } else {
        fails = builder.CreateICmpUGT(base_plus(check.high), check.bounds.end);
    }
    if (!check.may_underflow()) return fails;
    Value *underflows = builder.CreateICmpULT(base_plus(check.low), check.bounds.start);
    return builder.CreateLogicalOr(fails, underflows);
}

inline void emit_check(const Check &check) {
    IRBuilder<> builder(check.at);
    Value *fails = emit_failure_test(builder, check);
    MDNode *rarely = MDBuilder(builder.getContext()).createUnlikelyBranchWeights();
    Instruction *failed = SplitBlockAndInsertIfThen(fails, check.at->getIterator(), false, rarely);
    builder.SetInsertPoint(failed);
    builder.SetCurrentDebugLocation(check.at->getDebugLoc());
    Value *pointer = builder.CreatePtrAdd(check.base, builder.getInt64(check.low));
    Value *length = check.length ? check.length : builder.getInt64(check.high - check.low);
    Value *arguments[] = {check.origin, pointer, length, builder.getInt32(check.use)};
    CallInst *call = builder.CreateCall(second_opinion(*check.at->getModule()), arguments);
    call->setCallingConv(CallingConv::PreserveMost);
}

} // namespace redoubt

#endif
