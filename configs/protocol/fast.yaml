# @package _global_
protocol: fast
