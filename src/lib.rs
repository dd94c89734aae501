//! A library that sits between a program and AMD's HIP runtime.
