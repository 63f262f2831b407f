"""Linear quantisation, by tensor, by axis and by group."""

from opk import library

from .lifting import lift

dequantize = lift(library.dequantize)
quantize = lift(library.quantize)
quantize_dynamic = lift(library.quantize_dynamic)
quantize_dynamic_asymmetric = lift(library.quantize_dynamic_asymmetric)
