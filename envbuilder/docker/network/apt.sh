# A bootstrapped image lists its mirror without the secrets. This points apt at the working address.
cd "$(dirname "$APT_SOURCES")"
grep -qs '^# bugquarry: debian_mirror' /etc/apt/sources.list || exit 0
awk -v url="$BUGQUARRY_DEBIAN_MIRROR" '/^deb/ { for (i = 2; i <= NF; i++) if ($i ~ "://") $i = url } 1' \
    /etc/apt/sources.list >"$APT_SOURCES"
echo "Dir::Etc::SourceList \"$APT_SOURCES\";" >>apt.conf
