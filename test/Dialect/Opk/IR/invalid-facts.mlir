// RUN: opk-opt %s --split-input-file --verify-diagnostics

// expected-error@+1 {{argument 0 has an opk.dims that is not a string for each of its 2 dimensions}}
func.func @f(%x: tensor<?x4xf32> {opk.dims = ["n"]}) {
  return
}

// -----

// expected-error@+1 {{has an opk.dims that is not a string}}
func.func @f(%x: tensor<?xf32> {opk.dims = [0]}) {
  return
}

// -----

// expected-error@+1 {{argument 0 of type 'i64' cannot have opk.dims}}
func.func @f(%x: i64 {opk.dims = []}) {
  return
}

// -----

// expected-error@+1 {{has an opk.layout that does not list each of its 2 dimensions once}}
func.func @f(%x: tensor<?x4xf32> {opk.layout = [1, 1]}) {
  return
}

// -----

// expected-error@+1 {{has an opk.layout that does not list}}
func.func @f(%x: tensor<?x4xf32> {opk.layout = [-1, 0]}) {
  return
}

// -----

// expected-error@+1 {{has an opk.layout that does not list}}
func.func @f(%x: tensor<?x4xf32> {opk.layout = "last"}) {
  return
}

// -----

// expected-error@+1 {{has an opk.alignment that is not a power of two up to 256}}
func.func @f(%x: tensor<?xf32> {opk.alignment = 24}) {
  return
}

// -----

// expected-error@+1 {{has an opk.alignment that is not a power of two up to 256}}
func.func @f(%x: tensor<?xf32> {opk.alignment = 512}) {
  return
}

// -----

// expected-error@+1 {{opk.assume of "m" is for a name that no opk.dims has}}
func.func @f(%x: tensor<?xf32> {opk.dims = ["n"]}) attributes {opk.assume = {m = {min = 1}}} {
  return
}

// -----

// expected-error@+1 {{opk.assume of "n" is not a dictionary}}
func.func @f(%x: tensor<?xf32> {opk.dims = ["n"]}) attributes {opk.assume = {n = 4}} {
  return
}

// -----

// expected-error@+1 {{has "least", which is not min, max or multiple_of}}
func.func @f(%x: tensor<?xf32> {opk.dims = ["n"]}) attributes {opk.assume = {n = {least = 4}}} {
  return
}

// -----

// expected-error@+1 {{has a multiple_of that is not an i64 from 1 to 2^48}}
func.func @f(%x: tensor<?xf32> {opk.dims = ["n"]}) attributes {opk.assume = {n = {multiple_of = 0}}} {
  return
}

// -----

// expected-error@+1 {{opk.assume of "n" allows no extent}}
func.func @f(%x: tensor<?xf32> {opk.dims = ["n"]}) attributes {opk.assume = {n = {min = 9, max = 15, multiple_of = 8}}} {
  return
}

// -----

// expected-error@+1 {{has an opk.assume, which must be a dictionary}}
func.func @f(%x: tensor<?xf32>) attributes {opk.assume = [1]} {
  return
}
