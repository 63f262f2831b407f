//===- OpkOps.td - The ops that users write -------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_OPKOPS_TD
#define OPK_DIALECT_OPK_IR_OPKOPS_TD

include "opk/Dialect/Opk/IR/LinearAlgebra.td"
include "opk/Dialect/Opk/IR/Elementwise.td"
include "opk/Dialect/Opk/IR/Indexing.td"
include "opk/Dialect/Opk/IR/Movement.td"
include "opk/Dialect/Opk/IR/Norms.td"
include "opk/Dialect/Opk/IR/Padding.td"
include "opk/Dialect/Opk/IR/Random.td"
include "opk/Dialect/Opk/IR/Reductions.td"
include "opk/Dialect/Opk/IR/RegionOps.td"
include "opk/Dialect/Opk/IR/Scans.td"
include "opk/Dialect/Opk/IR/Statistics.td"

#endif // OPK_DIALECT_OPK_IR_OPKOPS_TD
