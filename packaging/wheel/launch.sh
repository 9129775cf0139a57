#!/bin/sh
# Runs the program of the same name that the wheel installed.
self=$(command -p readlink -f -- "$0")
exec "${self%/*}/../libexec/ferrule/bin/${self##*/}" "$@"
