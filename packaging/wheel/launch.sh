#!/bin/sh
# A wheel cannot hold a symbolic link, so this stands for one to the program of the same name.
self=$(command -p readlink -f -- "$0")
exec "${self%/*}/../libexec/ferrule/bin/${self##*/}" "$@"
