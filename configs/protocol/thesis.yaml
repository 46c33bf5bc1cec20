# @package _global_
protocol: thesis
