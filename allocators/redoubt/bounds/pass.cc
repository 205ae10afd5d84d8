// The clang plugin. It runs after the optimiser, at every level, and so checks what is left.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

#include "checks.h"

namespace redoubt {
namespace {

cl::opt<bool> writes_only("redoubt-writes-only", cl::desc("Check writes and escapes, not reads"));

bool wants_checks(const Function &function) {
    // An ifunc's resolver runs before the directory exists.
    return !function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked) &&
           !function.hasFnAttribute(Attribute::DisableSanitizerInstrumentation) &&
           none_of(function.users(), [](const User *user) { return isa<GlobalIFunc>(user); });
}

// Without optimisation each assignment to a local pointer is a store, and would count as an escape.
void promote_local_pointers(Function &function, DominatorTree &tree) {
    if (function.callsFunctionThatReturnsTwice()) return;
    SmallVector<AllocaInst *> locals;
    for (Instruction &instruction : function.front()) {
        auto *local = dyn_cast<AllocaInst>(&instruction);
        if (local && local->getAllocatedType()->isPointerTy() && isAllocaPromotable(local)) {
            locals.push_back(local);
        }
    }
    PromoteMemToReg(locals, tree);
}

std::vector<Site> sites_of(Function &function) {
    SiteFinder finder(function.getDataLayout(), !writes_only);
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
        for (Instruction &instruction : *block) {
            if (!instruction.hasMetadata(LLVMContext::MD_nosanitize)) finder.visit(instruction);
        }
    }
    return std::move(finder.sites);
}

void instrument(Function &function, FunctionAnalysisManager &analyses) {
    removeUnreachableBlocks(function);
    analyses.invalidate(function, PreservedAnalyses::none());
    DominatorTree &tree = analyses.getResult<DominatorTreeAnalysis>(function);
    promote_local_pointers(function, tree);

    CheckPlanner planner(function.getDataLayout(), tree);
    std::vector<Check> checks = planner.plan(sites_of(function));
    Lookups lookups(function, tree, analyses.getResult<BlockFrequencyAnalysis>(function));
    for (const Check &check : checks) lookups.request(check.origin, check.at);
    lookups.emit();
    for (Check &check : checks) {
        check.bounds = lookups.bounds_of(check.origin, check.at->getParent());
    }
    for (const Check &check : checks) emit_check(check);
    lookups.erase_unused();
    // It now reads the directory and may abort, which link-time optimisation must know.
    if (!checks.empty()) function.removeFnAttr(Attribute::Memory);
}

struct BoundsPass : PassInfoMixin<BoundsPass> {
    static bool isRequired() { return true; }

    PreservedAnalyses run(Module &module, ModuleAnalysisManager &manager) {
        if (module.getNamedValue(CHECK_SYMBOL)) return PreservedAnalyses::all(); // done before
        auto &analyses = manager.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
        // Listed first, since a check adds functions to the module.
        auto functions = to_vector(make_pointer_range(make_filter_range(module, wants_checks)));
        for (Function *function : functions) instrument(*function, analyses);
        return PreservedAnalyses::none();
    }
};

void register_pass(PassBuilder &builder) {
    // What follows the first argument differs between LLVM's releases.
    builder.registerOptimizerLastEPCallback(
        [](ModulePassManager &passes, auto...) { passes.addPass(BoundsPass()); });
}

} // namespace
} // namespace redoubt

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    return {LLVM_PLUGIN_API_VERSION, "redoubt-bounds", "1", redoubt::register_pass};
}
