// Finds what must be checked: each access through a pointer, and each escape of one.
#ifndef REDOUBT_BOUNDS_SITES_H
#define REDOUBT_BOUNDS_SITES_H

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstVisitor.h>

#include "layout.h"

namespace redoubt {
using namespace llvm;

struct Site {
    Instruction *at;
    Value *pointer;
    Value *length; // in bytes; zero for an escape
    int use;
};

class SiteFinder : public InstVisitor<SiteFinder> {
public:
    SiteFinder(const DataLayout &layout, bool checks_reads)
        : layout(layout), checks_reads(checks_reads) {}

    std::vector<Site> sites; // in the order of the visit

    void visitLoadInst(LoadInst &load) {
        access(load, load.getPointerOperand(), load.getType(), USE_READ);
    }
    void visitStoreInst(StoreInst &store) {
        write(store, store.getPointerOperand(), store.getValueOperand());
    }
    void visitAtomicRMWInst(AtomicRMWInst &change) {
        write(change, change.getPointerOperand(), change.getValOperand());
    }
    void visitAtomicCmpXchgInst(AtomicCmpXchgInst &swap) {
        write(swap, swap.getPointerOperand(), swap.getNewValOperand());
    }
    void visitReturnInst(ReturnInst &exit) {
        if (exit.getReturnValue()) escape(exit, exit.getReturnValue());
    }
    void visitInsertValueInst(InsertValueInst &insert) {
        escape(insert, insert.getInsertedValueOperand());
    }

    void visitMemIntrinsic(MemIntrinsic &call) {
        access(call, call.getRawDest(), call.getLength(), USE_WRITE);
        if (auto *copy = dyn_cast<MemTransferInst>(&call)) {
            access(call, copy->getRawSource(), call.getLength(), USE_READ);
        }
    }

    // Pointers do not escape into an intrinsic: a prefetch, for one, may look anywhere.
    void visitIntrinsicInst(IntrinsicInst &call) {
        switch (call.getIntrinsicID()) {
        case Intrinsic::masked_load:
        case Intrinsic::masked_gather:
            return access_lanes(call, call.getArgOperand(0), call.getType(), USE_READ);
        case Intrinsic::masked_store:
        case Intrinsic::masked_scatter:
            return access_lanes(call, call.getArgOperand(1), call.getArgOperand(0)->getType(),
                                USE_WRITE);
        default:
            return;
        }
    }

    void visitCallBase(CallBase &call) {
        if (call.isInlineAsm()) return;
        for (unsigned i = 0; i < call.arg_size(); i++) {
            Value *argument = call.getArgOperand(i);
            if (call.isByValArgument(i)) {
                access(call, argument, call.getParamByValType(i), USE_READ);
            } else if (int use = use_by_libc(call, i)) {
                access(call, argument, call.getArgOperand(2), use);
            }
            escape(call, argument);
        }
    }

private:
    const DataLayout &layout;
    bool checks_reads;

    // For the functions whose third argument is the length of a range at the first or second.
    static int use_by_libc(const CallBase &call, unsigned argument) {
        const Function *callee = call.getCalledFunction();
        if (!callee || callee->hasLocalLinkage() || argument > 1 || call.arg_size() < 3 ||
            !call.getArgOperand(2)->getType()->isIntegerTy(64)) {
            return 0;
        }
        StringRef name = callee->getName();
        if (name.consume_back("_chk")) name.consume_front("__");
        if (is_contained({"memcpy", "memmove", "mempcpy"}, name)) {
            return argument == 0 ? USE_WRITE : USE_READ;
        }
        if (is_contained({"memset", "strncpy"}, name)) return argument == 0 ? USE_WRITE : 0;
        return is_contained({"memcmp", "bcmp"}, name) ? USE_READ : 0;
    }

    static bool is_plain_pointer(const Type *type) {
        return type->isPointerTy() && type->getPointerAddressSpace() == 0;
    }

    void access(Instruction &at, Value *pointer, Value *length, int use) {
        if (!is_plain_pointer(pointer->getType()) || (use == USE_READ && !checks_reads)) return;
        IRBuilder<> builder(&at);
        sites.push_back({&at, pointer, builder.CreateZExt(length, builder.getInt64Ty()), use});
    }

    void access(Instruction &at, Value *pointer, Type *type, int use) {
        IRBuilder<> builder(&at);
        TypeSize bytes = layout.getTypeStoreSize(type);
        access(at, pointer, builder.CreateTypeSize(builder.getInt64Ty(), bytes), use);
    }

    void write(Instruction &at, Value *pointer, Value *value) {
        access(at, pointer, value->getType(), USE_WRITE);
        escape(at, value);
    }

    void escape(Instruction &at, Value *value) {
        if (auto *integer = dyn_cast<PtrToIntInst>(value)) value = integer->getPointerOperand();
        if (!is_plain_pointer(value->getType()->getScalarType())) return;
        IRBuilder<> builder(&at);
        if (auto *vector = dyn_cast<FixedVectorType>(value->getType())) {
            for (unsigned i = 0; i < vector->getNumElements(); i++) {
                escape(at, lane_of(builder, value, i));
            }
        } else if (value->getType()->isPointerTy()) {
            sites.push_back({&at, value, builder.getInt64(0), USE_ESCAPE});
        }
    }

    // A lane that the mask turns off is an access of no bytes.
    void access_lanes(IntrinsicInst &call, Value *address, Type *type, int use) {
        auto *vector = dyn_cast<FixedVectorType>(type);
        if (!vector) return;
        Value *mask = call.getArgOperand(call.arg_size() - (use == USE_READ ? 2 : 1));
        Type *element = vector->getElementType();
        IRBuilder<> builder(&call);
        for (unsigned i = 0; i < vector->getNumElements(); i++) {
            Value *pointer = address->getType()->isVectorTy()
                                 ? lane_of(builder, address, i)
                                 : builder.CreateConstGEP1_64(element, address, i);
            Value *bytes = builder.getInt64(layout.getTypeStoreSize(element));
            Value *is_on = builder.CreateExtractElement(mask, i);
            access(call, pointer, builder.CreateSelect(is_on, bytes, builder.getInt64(0)), use);
        }
    }

    // Repeats a vector's pointer arithmetic for one lane, so that its origin can be traced.
    static Value *lane_of(IRBuilder<> &builder, Value *value, unsigned lane) {
        if (!value->getType()->isVectorTy()) return value;
        if (Value *known = findScalarElement(value, lane)) return known;
        auto *step = dyn_cast<GetElementPtrInst>(value);
        if (!step) return builder.CreateExtractElement(value, lane);
        SmallVector<Value *> indices;
        for (Value *index : step->indices()) indices.push_back(lane_of(builder, index, lane));
        Value *base = lane_of(builder, step->getPointerOperand(), lane);
        return builder.CreateGEP(step->getSourceElementType(), base, indices);
    }
};

} // namespace redoubt

#endif
