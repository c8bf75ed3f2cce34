// Written by tools/update_engine_tables.py. Do not edit.
#pragma once

#include "declarations.h"

namespace cotile::engine {

inline constexpr Text magic = "cotile-ir";
inline constexpr int kernels_version = 1;
inline constexpr int newest_version = 2;
inline constexpr int max_nesting = 200;
inline constexpr int max_lanes = 4096;
inline constexpr std::int64_t max_alignment = 4294967296;

enum class Handler {
    table_,
    asm_,
    break_,
    continue_,
    data_,
    for_,
    if_,
    intrinsic_,
    invoke_,
    loop_,
    open_constant_,
    return_,
    shared_base_,
    stack_,
    symbol_,
    var_,
};

enum class Fact {
    operand_kind_,
    result_kind_,
    conversion_,
    reinterpretation_,
    access_,
};
inline constexpr Named<Fact> facts[] = {
    {"operand_kind", Fact::operand_kind_},
    {"result_kind", Fact::result_kind_},
    {"conversion", Fact::conversion_},
    {"reinterpretation", Fact::reinterpretation_},
    {"access", Fact::access_},
};

enum class Field {
    align_,
    stride_,
    marks_,
    syncscope_,
    count_,
    ones_,
    pointer_cast_,
};
inline constexpr Named<Field> fields[] = {
    {"align", Field::align_},
    {"stride", Field::stride_},
    {"marks", Field::marks_},
    {"syncscope", Field::syncscope_},
    {"count", Field::count_},
    {"ones", Field::ones_},
    {"pointer_cast", Field::pointer_cast_},
};
inline constexpr Scalar scalars[] = {
    {"i1", "bool", 1, "i1", " zeroext", false},
    {"i2", "int", 2, "", "", false},
    {"i4", "int", 4, "", "", false},
    {"i6", "int", 6, "", "", false},
    {"i8", "int", 8, "i8", " signext", true},
    {"i16", "int", 16, "i16", " signext", true},
    {"i32", "int", 32, "i32", "", true},
    {"i64", "int", 64, "i64", "", true},
    {"u1", "uint", 1, "", "", false},
    {"u2", "uint", 2, "", "", false},
    {"u4", "uint", 4, "", "", false},
    {"u6", "uint", 6, "", "", false},
    {"u8", "uint", 8, "i8", " zeroext", true},
    {"u16", "uint", 16, "i16", " zeroext", true},
    {"u32", "uint", 32, "i32", "", true},
    {"u64", "uint", 64, "i64", "", true},
    {"f16", "float", 16, "half", "", false},
    {"bf16", "float", 16, "bfloat", "", false},
    {"tf32", "float", 32, "", "", false},
    {"f32", "float", 32, "float", "", false},
    {"f64", "float", 64, "double", "", false},
    {"f8e4m3", "float", 8, "", "", false},
    {"f8e5m2", "float", 8, "", "", false},
    {"f8e4m3fnuz", "float", 8, "", "", false},
    {"f8e5m2fnuz", "float", 8, "", "", false},
    {"f8e8m0", "float", 8, "", "", false},
    {"f6e2m3", "float", 6, "", "", false},
    {"f6e3m2", "float", 6, "", "", false},
    {"f4e2m1", "float", 4, "", "", false},
};
inline constexpr Text spaces[] = {
    "global",
    "shared",
    "local",
    "frag",
    "flat",
    "constant",
};
inline constexpr Named<AttrKind> function_attributes[] = {
    {"exported", AttrKind::bool_},
    {"noinline", AttrKind::bool_},
    {"attributes", AttrKind::strs_},
    {"promises", AttrKind::strs_},
    {"maps", AttrKind::ints_},
    {"lds_bytes", AttrKind::int_},
    {"threads", AttrKind::int_},
    {"max_workgroup_size", AttrKind::int_},
    {"min_blocks", AttrKind::int_},
    {"max_registers", AttrKind::int_},
    {"cluster", AttrKind::int_},
};
inline constexpr Word failure_words[] = {
    {"release", "monotonic"},
    {"acq_rel", "acquire"},
};
inline constexpr Word locality_words[] = {
    {"1", "3"},
    {"3", "1"},
};
inline constexpr Renaming renamings[] = {
    {"failure", "ordering", failure_words},
    {"locality", "level", locality_words},
};
inline constexpr Word nvptx64_pointers[] = {
    {"shared", "ptr addrspace(3)"},
};
inline constexpr Word nvptx64_limits[] = {
    {"threads", "nvvm.reqntid"},
    {"max_workgroup_size", "nvvm.maxntid"},
    {"min_blocks", "nvvm.minctasm"},
    {"max_registers", "nvvm.maxnreg"},
    {"cluster", "nvvm.cluster_dim"},
};
inline constexpr Word amdgcn_pointers[] = {
    {"global", "ptr addrspace(1)"},
    {"shared", "ptr addrspace(3)"},
    {"constant", "ptr addrspace(4)"},
    {"local", "ptr addrspace(5)"},
};
inline constexpr Word amdgcn_scopes[] = {
    {"block", "syncscope(\"workgroup\") "},
    {"device", "syncscope(\"agent\") "},
};
inline constexpr Word amdgcn_marks[] = {
    {"shared", ", !alias.scope !2, !noalias !1"},
    {"llvm.amdgcn.ds.read.tr8.b64", ", !alias.scope !2, !noalias !1"},
    {"llvm.amdgcn.ds.read.tr16.b64", ", !alias.scope !2, !noalias !1"},
    {"llvm.amdgcn.raw.buffer.load.lds", ", !alias.scope !1"},
    {"llvm.amdgcn.global.load.lds", ", !alias.scope !1"},
};
inline constexpr Text amdgcn_trailer[] = {
    "!llvm.module.flags = !{!0}",
    "!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}",
    "!1 = !{!{!\"direct\", !{!\"lds\"}}}",
    "!2 = !{!{!\"ordinary\", !{!\"lds\"}}}",
};
inline constexpr Dialect dialects[] = {
    {.name = "x86_64", .pointers = {}, .stack = "", .entry = "", .convergent = "", .tensor_map = "", .limits = {}, .scopes = {}, .marks = {}, .trailer = {}},
    {.name = "aarch64", .pointers = {}, .stack = "", .entry = "", .convergent = "", .tensor_map = "", .limits = {}, .scopes = {}, .marks = {}, .trailer = {}},
    {.name = "nvptx64", .pointers = nvptx64_pointers, .stack = "", .entry = "ptx_kernel ", .convergent = " convergent", .tensor_map = " byval([128 x i8]) align 64 \"nvvm.grid_constant\"", .limits = nvptx64_limits, .scopes = {}, .marks = {}, .trailer = {}},
    {.name = "amdgcn", .pointers = amdgcn_pointers, .stack = " addrspace(5)", .entry = "amdgpu_kernel ", .convergent = " convergent", .tensor_map = "", .limits = {}, .scopes = amdgcn_scopes, .marks = amdgcn_marks, .trailer = amdgcn_trailer},
};

inline constexpr OperandDecl op_abs_operands[] = {
    {"a", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_abs_rules[] = {
    {Relation::same, 0, 1},
};
inline constexpr Text op_abs_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_abs_templates[] = {
    {"int", "$r = call $R @llvm.abs($A $a, i1 false)"},
    {"uint", "$r = bitcast $A $a to $R"},
    {"float", "$r = call $R @llvm.fabs($A $a)"},
};

inline constexpr OperandDecl op_add_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_add_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_add_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_add_templates[] = {
    {"int", "$r = add $A $a, $b"},
    {"uint", "$r = add $A $a, $b"},
    {"float", "$r = fadd contract $A $a, $b"},
};

inline constexpr OperandDecl op_and_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_and_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_and_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_and_templates[] = {
    {"int", "$r = and $A $a, $b"},
    {"uint", "$r = and $A $a, $b"},
    {"bool", "$r = and $A $a, $b"},
};

inline constexpr OperandDecl op_asm_operands[] = {
    {"args", Constraint::register_, "register", "*"},
    {"updates", Constraint::var_, "var", "*"},
    {"outputs", Constraint::var_, "var", "*"},
};
inline constexpr AttrDecl op_asm_attributes[] = {
    {"text", AttrKind::str_, true, "", {}},
    {"constraints", AttrKind::str_, false, "", {}},
};

inline constexpr OperandDecl op_bitcast_operands[] = {
    {"a", Constraint::register_, "register", ""},
};
inline constexpr Text op_bitcast_selectors[] = {
    "reinterpretation",
};
inline constexpr Word op_bitcast_templates[] = {
    {"bits bits", "$r = bitcast $A $a to $R"},
    {"bits ptr", "$r = inttoptr $A $a to $R"},
    {"ptr bits", "$r = ptrtoint $A $a to $R"},
    {"ptr ptr", "$r = $pointer_cast $A $a to $R"},
};

inline constexpr AttrDecl op_break_attributes[] = {
    {"depth", AttrKind::int_, false, "0", {}},
};

inline constexpr OperandDecl op_cast_operands[] = {
    {"a", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_cast_rules[] = {
    {Relation::same_lanes, 0, 1},
};
inline constexpr Text op_cast_selectors[] = {
    "conversion",
};
inline constexpr Word op_cast_templates[] = {
    {"same", "$r = bitcast $A $a to $R"},
    {"bool wider", "$r = zext $A $a to $R"},
    {"bool float", "$r = uitofp $A $a to $R"},
    {"int wider", "$r = sext $A $a to $R"},
    {"int float", "$r = sitofp $A $a to $R"},
    {"uint wider", "$r = zext $A $a to $R"},
    {"uint float", "$r = uitofp $A $a to $R"},
    {"int narrower", "$r = trunc $A $a to $R"},
    {"int bool", "$r = icmp ne $A $a, zeroinitializer"},
    {"uint narrower", "$r = trunc $A $a to $R"},
    {"uint bool", "$r = icmp ne $A $a, zeroinitializer"},
    {"float wider", "$r = fpext $A $a to $R"},
    {"float narrower", "$r = fptrunc $A $a to $R"},
    {"float int", "$r = fptosi $A $a to $R"},
    {"float uint", "$r = fptoui $A $a to $R"},
    {"float bool", "$r = fcmp une $A $a, zeroinitializer"},
};

inline constexpr AttrDecl op_continue_attributes[] = {
    {"depth", AttrKind::int_, false, "0", {}},
};

inline constexpr AttrDecl op_data_attributes[] = {
    {"hex", AttrKind::str_, true, "", {}},
};

inline constexpr OperandDecl op_div_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_div_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_div_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_div_templates[] = {
    {"int", "$r = sdiv $A $a, $b"},
    {"uint", "$r = udiv $A $a, $b"},
    {"float", "$r = fdiv $A $a, $b"},
};

inline constexpr OperandDecl op_eq_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_eq_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_eq_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_eq_templates[] = {
    {"int", "$r = icmp eq $A $a, $b"},
    {"uint", "$r = icmp eq $A $a, $b"},
    {"bool", "$r = icmp eq $A $a, $b"},
    {"ptr", "$r = icmp eq $A $a, $b"},
    {"float", "$r = fcmp oeq $A $a, $b"},
};

inline constexpr OperandDecl op_extract_operands[] = {
    {"vector", Constraint::vector_, "vector", ""},
    {"lane", Constraint::int_, "int", ""},
};
inline constexpr TypeRule op_extract_rules[] = {
    {Relation::same_element, 0, 1},
    {Relation::same_lanes, 0, 2},
};
inline constexpr Word op_extract_templates[] = {
    {"", "$r = extractelement $A $a, $B $b"},
};

inline constexpr OperandDecl op_fma_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
    {"c", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_fma_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 0, 3},
    {Relation::same, 1, 2},
    {Relation::same, 1, 3},
    {Relation::same, 2, 3},
};
inline constexpr Word op_fma_templates[] = {
    {"", "$r = call $R @llvm.fma($A $a, $B $b, $C $c)"},
};

inline constexpr Text op_fold_kind_choices[] = {
    "add",
    "min",
    "max",
    "and",
    "or",
};
inline constexpr OperandDecl op_fold_operands[] = {
    {"vector", Constraint::vector_, "vector", ""},
};
inline constexpr AttrDecl op_fold_attributes[] = {
    {"kind", AttrKind::str_, true, "", op_fold_kind_choices},
};
inline constexpr TypeRule op_fold_rules[] = {
    {Relation::same_element, 0, 1},
};
inline constexpr Text op_fold_selectors[] = {
    "kind",
    "result_kind",
};
inline constexpr Word op_fold_templates[] = {
    {"add int", "$r = call $R @llvm.vector.reduce.add($A $a)"},
    {"add uint", "$r = call $R @llvm.vector.reduce.add($A $a)"},
    {"min int", "$r = call $R @llvm.vector.reduce.smin($A $a)"},
    {"min uint", "$r = call $R @llvm.vector.reduce.umin($A $a)"},
    {"max int", "$r = call $R @llvm.vector.reduce.smax($A $a)"},
    {"max uint", "$r = call $R @llvm.vector.reduce.umax($A $a)"},
    {"and int", "$r = call $R @llvm.vector.reduce.and($A $a)"},
    {"and uint", "$r = call $R @llvm.vector.reduce.and($A $a)"},
    {"and bool", "$r = call $R @llvm.vector.reduce.and($A $a)"},
    {"or int", "$r = call $R @llvm.vector.reduce.or($A $a)"},
    {"or uint", "$r = call $R @llvm.vector.reduce.or($A $a)"},
    {"or bool", "$r = call $R @llvm.vector.reduce.or($A $a)"},
};

inline constexpr OperandDecl op_for_operands[] = {
    {"start", Constraint::int_, "int", ""},
    {"stop", Constraint::int_, "int", ""},
    {"step", Constraint::int_, "int", ""},
};
inline constexpr AttrDecl op_for_attributes[] = {
    {"independent", AttrKind::bool_, false, "0", {}},
    {"reorder", AttrKind::bool_, false, "0", {}},
    {"unroll", AttrKind::int_, false, "1", {}},
};

inline constexpr OperandDecl op_gather_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"offsets", Constraint::vector_, "vector", ""},
    {"mask", Constraint::vector_, "vector", ""},
};
inline constexpr TypeRule op_gather_rules[] = {
    {Relation::same_lanes, 0, 2},
    {Relation::same_lanes, 0, 3},
    {Relation::same_lanes, 2, 3},
    {Relation::truth, 3, 3},
};
inline constexpr Word op_gather_templates[] = {
    {"", "$r.p = getelementptr [$stride x i8], $A $a, $B $b\n$r = call $R @llvm.masked.gather(<$count x $A> align $align $r.p, $C $c, $R zeroinitializer)"},
};

inline constexpr OperandDecl op_ge_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_ge_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_ge_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_ge_templates[] = {
    {"int", "$r = icmp sge $A $a, $b"},
    {"uint", "$r = icmp uge $A $a, $b"},
    {"bool", "$r = icmp uge $A $a, $b"},
    {"ptr", "$r = icmp uge $A $a, $b"},
    {"float", "$r = fcmp oge $A $a, $b"},
};

inline constexpr OperandDecl op_get_operands[] = {
    {"var", Constraint::var_, "var", ""},
};
inline constexpr TypeRule op_get_rules[] = {
    {Relation::content, 0, 1},
};
inline constexpr Word op_get_templates[] = {
    {"", "$r = load $R, $A $a"},
};

inline constexpr OperandDecl op_gt_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_gt_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_gt_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_gt_templates[] = {
    {"int", "$r = icmp sgt $A $a, $b"},
    {"uint", "$r = icmp ugt $A $a, $b"},
    {"bool", "$r = icmp ugt $A $a, $b"},
    {"ptr", "$r = icmp ugt $A $a, $b"},
    {"float", "$r = fcmp ogt $A $a, $b"},
};

inline constexpr OperandDecl op_if_operands[] = {
    {"cond", Constraint::bool_, "bool", ""},
};
inline constexpr AttrDecl op_if_attributes[] = {
    {"role", AttrKind::bool_, false, "0", {}},
};

inline constexpr OperandDecl op_insert_operands[] = {
    {"vector", Constraint::vector_, "vector", ""},
    {"value", Constraint::scalar_, "scalar", ""},
    {"lane", Constraint::int_, "int", ""},
};
inline constexpr TypeRule op_insert_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same_element, 0, 2},
    {Relation::same_element, 1, 2},
    {Relation::same_lanes, 2, 3},
};
inline constexpr Word op_insert_templates[] = {
    {"", "$r = insertelement $A $a, $B $b, $C $c"},
};

inline constexpr OperandDecl op_intrinsic_operands[] = {
    {"args", Constraint::register_, "register", "*"},
};
inline constexpr AttrDecl op_intrinsic_attributes[] = {
    {"name", AttrKind::str_, true, "", {}},
};

inline constexpr OperandDecl op_invoke_operands[] = {
    {"target", Constraint::ptr_, "ptr", "?"},
    {"args", Constraint::register_, "register", "*"},
};
inline constexpr AttrDecl op_invoke_attributes[] = {
    {"name", AttrKind::str_, false, "", {}},
    {"fixed", AttrKind::int_, false, "0", {}},
};

inline constexpr OperandDecl op_le_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_le_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_le_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_le_templates[] = {
    {"int", "$r = icmp sle $A $a, $b"},
    {"uint", "$r = icmp ule $A $a, $b"},
    {"bool", "$r = icmp ule $A $a, $b"},
    {"ptr", "$r = icmp ule $A $a, $b"},
    {"float", "$r = fcmp ole $A $a, $b"},
};

inline constexpr Text op_llvm_fence_order_choices[] = {
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
};
inline constexpr Text op_llvm_fence_scope_choices[] = {
    "wavefront",
    "workgroup",
    "agent",
};
inline constexpr AttrDecl op_llvm_fence_attributes[] = {
    {"order", AttrKind::str_, true, "", op_llvm_fence_order_choices},
    {"scope", AttrKind::str_, true, "", op_llvm_fence_scope_choices},
};
inline constexpr Word op_llvm_fence_templates[] = {
    {"", "fence syncscope(\"$scope\") $order"},
};


inline constexpr OperandDecl op_lt_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_lt_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_lt_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_lt_templates[] = {
    {"int", "$r = icmp slt $A $a, $b"},
    {"uint", "$r = icmp ult $A $a, $b"},
    {"bool", "$r = icmp ult $A $a, $b"},
    {"ptr", "$r = icmp ult $A $a, $b"},
    {"float", "$r = fcmp olt $A $a, $b"},
};

inline constexpr Text op_math_fn_choices[] = {
    "sqrt",
    "rsqrt",
    "floor",
    "ceil",
    "trunc",
    "round",
    "rint",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log1p",
    "erf",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "sigmoid",
    "softplus",
    "gelu",
    "pow",
    "atan2",
    "copysign",
};
inline constexpr OperandDecl op_math_operands[] = {
    {"args", Constraint::number_, "number", "*"},
};
inline constexpr AttrDecl op_math_attributes[] = {
    {"fn", AttrKind::str_, true, "", op_math_fn_choices},
};
inline constexpr TypeRule op_math_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 1, 1},
};
inline constexpr Text op_math_selectors[] = {
    "fn",
};
inline constexpr Word op_math_templates[] = {
    {"sqrt", "$r = call $R @llvm.sqrt($A $a)"},
    {"floor", "$r = call $R @llvm.floor($A $a)"},
    {"ceil", "$r = call $R @llvm.ceil($A $a)"},
    {"trunc", "$r = call $R @llvm.trunc($A $a)"},
    {"round", "$r = call $R @llvm.round($A $a)"},
    {"rint", "$r = call $R @llvm.rint($A $a)"},
    {"copysign", "$r = call $R @llvm.copysign($A $a, $B $b)"},
};

inline constexpr OperandDecl op_max_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_max_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_max_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_max_templates[] = {
    {"int", "$r = call $R @llvm.smax($A $a, $B $b)"},
    {"uint", "$r = call $R @llvm.umax($A $a, $B $b)"},
    {"float", "$r = call $R @llvm.maximum($A $a, $B $b)"},
};

inline constexpr OperandDecl op_min_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_min_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_min_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_min_templates[] = {
    {"int", "$r = call $R @llvm.smin($A $a, $B $b)"},
    {"uint", "$r = call $R @llvm.umin($A $a, $B $b)"},
    {"float", "$r = call $R @llvm.minimum($A $a, $B $b)"},
};

inline constexpr OperandDecl op_mod_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_mod_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_mod_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_mod_templates[] = {
    {"int", "$r = srem $A $a, $b"},
    {"uint", "$r = urem $A $a, $b"},
    {"float", "$r = frem $A $a, $b"},
};

inline constexpr OperandDecl op_mul_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_mul_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_mul_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_mul_templates[] = {
    {"int", "$r = mul $A $a, $b"},
    {"uint", "$r = mul $A $a, $b"},
    {"float", "$r = fmul contract $A $a, $b"},
};

inline constexpr OperandDecl op_ne_operands[] = {
    {"a", Constraint::register_, "register", ""},
    {"b", Constraint::register_, "register", ""},
};
inline constexpr TypeRule op_ne_rules[] = {
    {Relation::truth, 0, 0},
    {Relation::same_lanes, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_ne_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_ne_templates[] = {
    {"int", "$r = icmp ne $A $a, $b"},
    {"uint", "$r = icmp ne $A $a, $b"},
    {"bool", "$r = icmp ne $A $a, $b"},
    {"ptr", "$r = icmp ne $A $a, $b"},
    {"float", "$r = fcmp une $A $a, $b"},
};

inline constexpr OperandDecl op_neg_operands[] = {
    {"a", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_neg_rules[] = {
    {Relation::same, 0, 1},
};
inline constexpr Text op_neg_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_neg_templates[] = {
    {"int", "$r = sub $A zeroinitializer, $a"},
    {"uint", "$r = sub $A zeroinitializer, $a"},
    {"float", "$r = fneg $A $a"},
};

inline constexpr OperandDecl op_not_operands[] = {
    {"a", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_not_rules[] = {
    {Relation::same, 0, 1},
};
inline constexpr Word op_not_templates[] = {
    {"", "$r = xor $A $a, $ones"},
};

inline constexpr AttrDecl op_open_constant_attributes[] = {
    {"name", AttrKind::str_, true, "", {}},
};

inline constexpr OperandDecl op_or_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_or_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_or_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_or_templates[] = {
    {"int", "$r = or $A $a, $b"},
    {"uint", "$r = or $A $a, $b"},
    {"bool", "$r = or $A $a, $b"},
};

inline constexpr Text op_prefetch_level_choices[] = {
    "1",
    "2",
    "3",
};
inline constexpr OperandDecl op_prefetch_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
};
inline constexpr AttrDecl op_prefetch_attributes[] = {
    {"level", AttrKind::int_, false, "1", op_prefetch_level_choices},
    {"write", AttrKind::bool_, false, "0", {}},
};
inline constexpr Word op_prefetch_templates[] = {
    {"", "call void @llvm.prefetch($A $a, i32 $write, i32 $locality, i32 1)"},
};

inline constexpr OperandDecl op_ptr_add_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"offset", Constraint::int_, "int", ""},
};
inline constexpr TypeRule op_ptr_add_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same_lanes, 0, 2},
    {Relation::same_lanes, 1, 2},
};
inline constexpr Word op_ptr_add_templates[] = {
    {"", "$r = getelementptr [$stride x i8], $A $a, $B $b"},
};

inline constexpr Text op_ptr_atomic_kind_choices[] = {
    "add",
    "sub",
    "exch",
    "min",
    "max",
    "and",
    "or",
    "xor",
    "cas",
};
inline constexpr Text op_ptr_atomic_ordering_choices[] = {
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
};
inline constexpr Text op_ptr_atomic_scope_choices[] = {
    "block",
    "device",
    "system",
};
inline constexpr OperandDecl op_ptr_atomic_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"value", Constraint::scalar_, "scalar", ""},
    {"compare", Constraint::scalar_, "scalar", "?"},
};
inline constexpr AttrDecl op_ptr_atomic_attributes[] = {
    {"kind", AttrKind::str_, true, "", op_ptr_atomic_kind_choices},
    {"ordering", AttrKind::str_, false, "seq_cst", op_ptr_atomic_ordering_choices},
    {"scope", AttrKind::str_, false, "system", op_ptr_atomic_scope_choices},
};
inline constexpr TypeRule op_ptr_atomic_rules[] = {
    {Relation::same_lanes, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 0, 3},
    {Relation::same_lanes, 1, 2},
    {Relation::same_lanes, 1, 3},
    {Relation::same, 2, 3},
};
inline constexpr Text op_ptr_atomic_selectors[] = {
    "kind",
    "result_kind",
};
inline constexpr Word op_ptr_atomic_templates[] = {
    {"add int", "$r = atomicrmw add $A $a, $B $b $syncscope$ordering, align $align"},
    {"add uint", "$r = atomicrmw add $A $a, $B $b $syncscope$ordering, align $align"},
    {"add float", "$r = atomicrmw fadd $A $a, $B $b $syncscope$ordering, align $align"},
    {"sub int", "$r = atomicrmw sub $A $a, $B $b $syncscope$ordering, align $align"},
    {"sub uint", "$r = atomicrmw sub $A $a, $B $b $syncscope$ordering, align $align"},
    {"sub float", "$r = atomicrmw fsub $A $a, $B $b $syncscope$ordering, align $align"},
    {"min int", "$r = atomicrmw min $A $a, $B $b $syncscope$ordering, align $align"},
    {"min uint", "$r = atomicrmw umin $A $a, $B $b $syncscope$ordering, align $align"},
    {"max int", "$r = atomicrmw max $A $a, $B $b $syncscope$ordering, align $align"},
    {"max uint", "$r = atomicrmw umax $A $a, $B $b $syncscope$ordering, align $align"},
    {"and int", "$r = atomicrmw and $A $a, $B $b $syncscope$ordering, align $align"},
    {"and uint", "$r = atomicrmw and $A $a, $B $b $syncscope$ordering, align $align"},
    {"or int", "$r = atomicrmw or $A $a, $B $b $syncscope$ordering, align $align"},
    {"or uint", "$r = atomicrmw or $A $a, $B $b $syncscope$ordering, align $align"},
    {"xor int", "$r = atomicrmw xor $A $a, $B $b $syncscope$ordering, align $align"},
    {"xor uint", "$r = atomicrmw xor $A $a, $B $b $syncscope$ordering, align $align"},
    {"exch int", "$r = atomicrmw xchg $A $a, $B $b $syncscope$ordering, align $align"},
    {"exch uint", "$r = atomicrmw xchg $A $a, $B $b $syncscope$ordering, align $align"},
    {"exch float", "$r = atomicrmw xchg $A $a, $B $b $syncscope$ordering, align $align"},
    {"cas int", "$r.s = cmpxchg $A $a, $C $c, $B $b $syncscope$ordering $failure, align $align\n$r = extractvalue { $R, i1 } $r.s, 0"},
    {"cas uint", "$r.s = cmpxchg $A $a, $C $c, $B $b $syncscope$ordering $failure, align $align\n$r = extractvalue { $R, i1 } $r.s, 0"},
};

inline constexpr Text op_ptr_load_ordering_choices[] = {
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
};
inline constexpr Text op_ptr_load_scope_choices[] = {
    "block",
    "device",
    "system",
};
inline constexpr OperandDecl op_ptr_load_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"mask", Constraint::vector_, "vector", "?"},
};
inline constexpr AttrDecl op_ptr_load_attributes[] = {
    {"atomic", AttrKind::bool_, false, "0", {}},
    {"align", AttrKind::int_, false, "0", {}},
    {"ordering", AttrKind::str_, false, "seq_cst", op_ptr_load_ordering_choices},
    {"scope", AttrKind::str_, false, "system", op_ptr_load_scope_choices},
};
inline constexpr TypeRule op_ptr_load_rules[] = {
    {Relation::same_lanes, 0, 2},
    {Relation::truth, 2, 2},
};
inline constexpr Text op_ptr_load_selectors[] = {
    "access",
};
inline constexpr Word op_ptr_load_templates[] = {
    {"plain", "$r = load $R, $A $a, align $align$marks"},
    {"atomic", "$r = load atomic $R, $A $a $syncscope$ordering, align $align"},
    {"masked", "$r = call $R @llvm.masked.load($A align $align $a, $B $b, $R zeroinitializer)"},
};

inline constexpr Text op_ptr_store_ordering_choices[] = {
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
};
inline constexpr Text op_ptr_store_scope_choices[] = {
    "block",
    "device",
    "system",
};
inline constexpr OperandDecl op_ptr_store_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"value", Constraint::register_, "register", ""},
    {"mask", Constraint::vector_, "vector", "?"},
};
inline constexpr AttrDecl op_ptr_store_attributes[] = {
    {"atomic", AttrKind::bool_, false, "0", {}},
    {"align", AttrKind::int_, false, "0", {}},
    {"ordering", AttrKind::str_, false, "seq_cst", op_ptr_store_ordering_choices},
    {"scope", AttrKind::str_, false, "system", op_ptr_store_scope_choices},
};
inline constexpr TypeRule op_ptr_store_rules[] = {
    {Relation::same_lanes, 2, 3},
    {Relation::truth, 3, 3},
};
inline constexpr Text op_ptr_store_selectors[] = {
    "access",
};
inline constexpr Word op_ptr_store_templates[] = {
    {"plain", "store $B $b, $A $a, align $align$marks"},
    {"atomic", "store atomic $B $b, $A $a $syncscope$ordering, align $align"},
    {"masked", "call void @llvm.masked.store($B $b, $A align $align $a, $C $c)"},
};

inline constexpr OperandDecl op_return_operands[] = {
    {"value", Constraint::any_, "any", "?"},
};

inline constexpr OperandDecl op_scatter_operands[] = {
    {"ptr", Constraint::ptr_, "ptr", ""},
    {"offsets", Constraint::vector_, "vector", ""},
    {"value", Constraint::vector_, "vector", ""},
    {"mask", Constraint::vector_, "vector", ""},
};
inline constexpr TypeRule op_scatter_rules[] = {
    {Relation::same_lanes, 2, 3},
    {Relation::same_lanes, 2, 4},
    {Relation::same_lanes, 3, 4},
    {Relation::truth, 4, 4},
};
inline constexpr Word op_scatter_templates[] = {
    {"", "$r.p = getelementptr [$stride x i8], $A $a, $B $b\ncall void @llvm.masked.scatter($C $c, <$count x $A> align $align $r.p, $D $d)"},
};

inline constexpr OperandDecl op_select_operands[] = {
    {"cond", Constraint::number_, "number", ""},
    {"a", Constraint::any_, "any", ""},
    {"b", Constraint::any_, "any", ""},
};
inline constexpr TypeRule op_select_rules[] = {
    {Relation::same, 0, 2},
    {Relation::same, 0, 3},
    {Relation::truth, 1, 1},
    {Relation::same, 2, 3},
};
inline constexpr Word op_select_templates[] = {
    {"", "$r = select $A $a, $B $b, $C $c"},
};

inline constexpr OperandDecl op_set_operands[] = {
    {"var", Constraint::var_, "var", ""},
    {"value", Constraint::any_, "any", ""},
};
inline constexpr TypeRule op_set_rules[] = {
    {Relation::same_element, 1, 2},
    {Relation::same_lanes, 1, 2},
    {Relation::content, 2, 1},
};
inline constexpr Word op_set_templates[] = {
    {"", "store $B $b, $A $a"},
};


inline constexpr OperandDecl op_shl_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_shl_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_shl_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_shl_templates[] = {
    {"int", "$r = shl $A $a, $b"},
    {"uint", "$r = shl $A $a, $b"},
};

inline constexpr OperandDecl op_shr_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_shr_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_shr_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_shr_templates[] = {
    {"int", "$r = ashr $A $a, $b"},
    {"uint", "$r = lshr $A $a, $b"},
};

inline constexpr OperandDecl op_shuffle_operands[] = {
    {"a", Constraint::vector_, "vector", ""},
    {"b", Constraint::vector_, "vector", ""},
};
inline constexpr AttrDecl op_shuffle_attributes[] = {
    {"lanes", AttrKind::ints_, true, "", {}},
};
inline constexpr TypeRule op_shuffle_rules[] = {
    {Relation::same_element, 0, 1},
    {Relation::same_element, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Word op_shuffle_templates[] = {
    {"", "$r = shufflevector $A $a, $B $b, <$count x i32> <$lanes>"},
};

inline constexpr OperandDecl op_splat_operands[] = {
    {"value", Constraint::scalar_, "scalar", ""},
};
inline constexpr AttrDecl op_splat_attributes[] = {
    {"count", AttrKind::int_, true, "", {}},
};
inline constexpr TypeRule op_splat_rules[] = {
    {Relation::same_element, 0, 1},
};
inline constexpr Word op_splat_templates[] = {
    {"", "$r.v = insertelement $R poison, $A $a, i64 0\n$r = shufflevector $R $r.v, $R poison, <$count x i32> zeroinitializer"},
};

inline constexpr AttrDecl op_stack_attributes[] = {
    {"bytes", AttrKind::int_, true, "", {}},
    {"local", AttrKind::bool_, false, "0", {}},
};

inline constexpr OperandDecl op_sub_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_sub_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_sub_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_sub_templates[] = {
    {"int", "$r = sub $A $a, $b"},
    {"uint", "$r = sub $A $a, $b"},
    {"float", "$r = fsub contract $A $a, $b"},
};

inline constexpr AttrDecl op_symbol_attributes[] = {
    {"name", AttrKind::str_, true, "", {}},
    {"bytes", AttrKind::int_, false, "0", {}},
};


inline constexpr OperandDecl op_xor_operands[] = {
    {"a", Constraint::number_, "number", ""},
    {"b", Constraint::number_, "number", ""},
};
inline constexpr TypeRule op_xor_rules[] = {
    {Relation::same, 0, 1},
    {Relation::same, 0, 2},
    {Relation::same, 1, 2},
};
inline constexpr Text op_xor_selectors[] = {
    "operand_kind",
};
inline constexpr Word op_xor_templates[] = {
    {"int", "$r = xor $A $a, $b"},
    {"uint", "$r = xor $A $a, $b"},
    {"bool", "$r = xor $A $a, $b"},
};
inline constexpr OpDecl ops[] = {
    {"abs", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_abs_operands, {}, op_abs_rules, op_abs_selectors, op_abs_templates},
    {"add", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_add_operands, {}, op_add_rules, op_add_selectors, op_add_templates},
    {"and", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_and_operands, {}, op_and_rules, op_and_selectors, op_and_templates},
    {"asm", Handler::asm_, Result::optional, Constraint::register_, 0, true, false, op_asm_operands, op_asm_attributes, {}, {}, {}},
    {"bitcast", Handler::table_, Result::required, Constraint::register_, 0, false, false, op_bitcast_operands, {}, {}, op_bitcast_selectors, op_bitcast_templates},
    {"break", Handler::break_, Result::none, Constraint::any_, 0, true, true, {}, op_break_attributes, {}, {}, {}},
    {"cast", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_cast_operands, {}, op_cast_rules, op_cast_selectors, op_cast_templates},
    {"continue", Handler::continue_, Result::none, Constraint::any_, 0, true, true, {}, op_continue_attributes, {}, {}, {}},
    {"data", Handler::data_, Result::required, Constraint::ptr_, 0, false, false, {}, op_data_attributes, {}, {}, {}},
    {"div", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_div_operands, {}, op_div_rules, op_div_selectors, op_div_templates},
    {"eq", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_eq_operands, {}, op_eq_rules, op_eq_selectors, op_eq_templates},
    {"extract", Handler::table_, Result::required, Constraint::scalar_, 0, false, false, op_extract_operands, {}, op_extract_rules, {}, op_extract_templates},
    {"fma", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_fma_operands, {}, op_fma_rules, {}, op_fma_templates},
    {"fold", Handler::table_, Result::required, Constraint::scalar_, 0, false, false, op_fold_operands, op_fold_attributes, op_fold_rules, op_fold_selectors, op_fold_templates},
    {"for", Handler::for_, Result::none, Constraint::any_, 1, false, false, op_for_operands, op_for_attributes, {}, {}, {}},
    {"gather", Handler::table_, Result::required, Constraint::vector_, 0, false, false, op_gather_operands, {}, op_gather_rules, {}, op_gather_templates},
    {"ge", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_ge_operands, {}, op_ge_rules, op_ge_selectors, op_ge_templates},
    {"get", Handler::table_, Result::required, Constraint::register_, 0, false, false, op_get_operands, {}, op_get_rules, {}, op_get_templates},
    {"gt", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_gt_operands, {}, op_gt_rules, op_gt_selectors, op_gt_templates},
    {"if", Handler::if_, Result::none, Constraint::any_, 2, false, false, op_if_operands, op_if_attributes, {}, {}, {}},
    {"insert", Handler::table_, Result::required, Constraint::vector_, 0, false, false, op_insert_operands, {}, op_insert_rules, {}, op_insert_templates},
    {"intrinsic", Handler::intrinsic_, Result::required, Constraint::register_, 0, false, false, op_intrinsic_operands, op_intrinsic_attributes, {}, {}, {}},
    {"invoke", Handler::invoke_, Result::optional, Constraint::register_, 0, true, false, op_invoke_operands, op_invoke_attributes, {}, {}, {}},
    {"le", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_le_operands, {}, op_le_rules, op_le_selectors, op_le_templates},
    {"llvm.fence", Handler::table_, Result::none, Constraint::any_, 0, true, false, {}, op_llvm_fence_attributes, {}, {}, op_llvm_fence_templates},
    {"loop", Handler::loop_, Result::none, Constraint::any_, 1, true, false, {}, {}, {}, {}, {}},
    {"lt", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_lt_operands, {}, op_lt_rules, op_lt_selectors, op_lt_templates},
    {"math", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_math_operands, op_math_attributes, op_math_rules, op_math_selectors, op_math_templates},
    {"max", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_max_operands, {}, op_max_rules, op_max_selectors, op_max_templates},
    {"min", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_min_operands, {}, op_min_rules, op_min_selectors, op_min_templates},
    {"mod", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_mod_operands, {}, op_mod_rules, op_mod_selectors, op_mod_templates},
    {"mul", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_mul_operands, {}, op_mul_rules, op_mul_selectors, op_mul_templates},
    {"ne", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_ne_operands, {}, op_ne_rules, op_ne_selectors, op_ne_templates},
    {"neg", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_neg_operands, {}, op_neg_rules, op_neg_selectors, op_neg_templates},
    {"not", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_not_operands, {}, op_not_rules, {}, op_not_templates},
    {"open.constant", Handler::open_constant_, Result::required, Constraint::int_, 0, false, false, {}, op_open_constant_attributes, {}, {}, {}},
    {"or", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_or_operands, {}, op_or_rules, op_or_selectors, op_or_templates},
    {"prefetch", Handler::table_, Result::none, Constraint::any_, 0, true, false, op_prefetch_operands, op_prefetch_attributes, {}, {}, op_prefetch_templates},
    {"ptr_add", Handler::table_, Result::required, Constraint::ptr_, 0, false, false, op_ptr_add_operands, {}, op_ptr_add_rules, {}, op_ptr_add_templates},
    {"ptr_atomic", Handler::table_, Result::required, Constraint::scalar_, 0, true, false, op_ptr_atomic_operands, op_ptr_atomic_attributes, op_ptr_atomic_rules, op_ptr_atomic_selectors, op_ptr_atomic_templates},
    {"ptr_load", Handler::table_, Result::required, Constraint::register_, 0, false, false, op_ptr_load_operands, op_ptr_load_attributes, op_ptr_load_rules, op_ptr_load_selectors, op_ptr_load_templates},
    {"ptr_store", Handler::table_, Result::none, Constraint::any_, 0, true, false, op_ptr_store_operands, op_ptr_store_attributes, op_ptr_store_rules, op_ptr_store_selectors, op_ptr_store_templates},
    {"return", Handler::return_, Result::none, Constraint::any_, 0, true, true, op_return_operands, {}, {}, {}, {}},
    {"scatter", Handler::table_, Result::none, Constraint::any_, 0, true, false, op_scatter_operands, {}, op_scatter_rules, {}, op_scatter_templates},
    {"select", Handler::table_, Result::required, Constraint::any_, 0, false, false, op_select_operands, {}, op_select_rules, {}, op_select_templates},
    {"set", Handler::table_, Result::none, Constraint::any_, 0, false, false, op_set_operands, {}, op_set_rules, {}, op_set_templates},
    {"shared_base", Handler::shared_base_, Result::required, Constraint::ptr_, 0, false, false, {}, {}, {}, {}, {}},
    {"shl", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_shl_operands, {}, op_shl_rules, op_shl_selectors, op_shl_templates},
    {"shr", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_shr_operands, {}, op_shr_rules, op_shr_selectors, op_shr_templates},
    {"shuffle", Handler::table_, Result::required, Constraint::vector_, 0, false, false, op_shuffle_operands, op_shuffle_attributes, op_shuffle_rules, {}, op_shuffle_templates},
    {"splat", Handler::table_, Result::required, Constraint::vector_, 0, false, false, op_splat_operands, op_splat_attributes, op_splat_rules, {}, op_splat_templates},
    {"stack", Handler::stack_, Result::required, Constraint::ptr_, 0, false, false, {}, op_stack_attributes, {}, {}, {}},
    {"sub", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_sub_operands, {}, op_sub_rules, op_sub_selectors, op_sub_templates},
    {"symbol", Handler::symbol_, Result::required, Constraint::ptr_, 0, false, false, {}, op_symbol_attributes, {}, {}, {}},
    {"var", Handler::var_, Result::required, Constraint::var_, 0, false, false, {}, {}, {}, {}, {}},
    {"xor", Handler::table_, Result::required, Constraint::number_, 0, false, false, op_xor_operands, {}, op_xor_rules, op_xor_selectors, op_xor_templates},
};

}  // namespace cotile::engine
