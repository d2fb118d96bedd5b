#!/bin/sh
# Builds a static archive for each platform, and their checksums, into $DIST (default dist).
# `make dist` calls it as: dist.sh VERSION LDFLAGS OS/ARCH...
set -eu

if [ $# -lt 3 ]; then
	echo "usage: $0 VERSION LDFLAGS OS/ARCH..." >&2
	exit 2
fi
# A tag may hold a slash, which a file's name cannot.
version=$(printf %s "$1" | tr / -)
ldflags=$2
shift 2

cd "$(dirname "$0")/.."
out=${DIST:-dist}
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
mkdir "$work/stage" "$work/archives"

# Unpacked by root, the files must not belong to whoever has the builder's user ID.
if tar --version | grep -q GNU; then
	owner='--owner=0 --group=0'
else
	owner='--uid 0 --gid 0 --no-xattrs'
fi

cp LICENSE README.md "$work/stage"
for platform; do
	os=${platform%/*} arch=${platform#*/}
	archive=osbproxy_${version}_${os}_$arch.tar.gz
	echo "$out/$archive"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "$ldflags" -o "$work/stage/osbproxy" ./cmd/osbproxy
	# shellcheck disable=SC2086 # $owner is several words
	COPYFILE_DISABLE=1 tar -czf "$work/archives/$archive" $owner --numeric-owner -C "$work/stage" osbproxy LICENSE README.md
done

(
	cd "$work/archives"
	if command -v sha256sum >/dev/null; then sha256sum osbproxy_*; else shasum -a 256 osbproxy_*; fi >checksums.txt
)
# Only a whole set replaces the last one.
mkdir -p "$out"
rm -f "$out"/osbproxy_*.tar.gz
mv "$work"/archives/* "$out"
echo "$out/checksums.txt"
