# shellcheck shell=bash
# Installs missing dependencies and runs background jobs for the other scripts. Sourced from the repository's root.

target_directory="${CARGO_TARGET_DIR:-target}"
[[ "$target_directory" == /* ]] || target_directory="$PWD/$target_directory"
tools="$target_directory/tools"

job_directory=
job_titles=()
job_ids=()

# start_job TITLE COMMAND...
# Runs COMMAND in the background, with its output buffered until `wait_for_jobs`. Sets the EXIT trap.
start_job() {
    local index="${#job_titles[@]}"
    if [[ -z "$job_directory" ]]; then
        job_directory="$(mktemp -d)"
        trap stop_jobs EXIT
    fi
    job_titles[index]="$1"
    shift
    # Job control gives the job its own process group, so that `stop_jobs` also reaches its child processes.
    set -m
    "$@" </dev/null >"$job_directory/$index.log" 2>&1 &
    job_ids[index]=$!
    set +m
}

# Waits for every job and prints its output. Returns 1 if any job failed.
wait_for_jobs() {
    local index status failed_titles=()
    for index in "${!job_ids[@]}"; do
        echo "== ${job_titles[index]}"
        status=0
        wait "${job_ids[index]}" || status=$?
        unset 'job_ids[index]'
        cat "$job_directory/$index.log"
        ((status == 0)) || failed_titles+=("${job_titles[index]} (exit status $status)")
    done
    ((${#failed_titles[@]} > 0)) || return 0
    printf 'FAILED: %s\n' "${failed_titles[@]}" >&2
    return 1
}

# Terminates the jobs that were not waited for, and deletes the logs.
stop_jobs() {
    local id
    for id in "${job_ids[@]}"; do
        kill -- "-$id" 2>/dev/null || true
    done
    rm -rf "$job_directory"
}

# apt_install PACKAGE...
apt_install() {
    local missing=() as_root=() package
    if ! command -v apt-get >/dev/null; then
        echo "Not on Debian or Ubuntu, so make sure that you have the equivalents of: $*"
        return
    fi
    for package in "$@"; do
        [[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing with apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# pip_install DIRECTORY REQUIREMENT...
pip_install() {
    local directory="$tools/$1"
    shift
    [[ "$(cat "$directory/.installed" 2>/dev/null)" != "$*" ]] || return 0
    python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip
    echo "Installing with pip into $directory: $*"
    python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$directory" "$@"
    echo "$*" >"$directory/.installed"
}

need_linker_and_vulkan() {
    command -v cc >/dev/null || apt_install gcc libc6-dev
    apt_install libvulkan1 mesa-vulkan-drivers
}

need_opengl() {
    apt_install libegl1 libegl-mesa0 libgl1-mesa-dri
}

need_nvrtc() {
    pip_install nvrtc 'nvidia-cuda-nvrtc==13.0.*'
    export LD_LIBRARY_PATH="$tools/nvrtc/nvidia/cu13/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

need_tint() {
    command -v npm >/dev/null || apt_install nodejs npm
    if (($(node -p 'parseInt(process.versions.node)') < 18)); then
        echo "Tint needs Node 18 or later, and this is $(node --version)." >&2
        return 1
    fi
    [[ ! -d "$tools/tint/node_modules/webgpu" ]] || return 0
    echo "Installing with npm into $tools/tint: webgpu"
    mkdir -p "$tools/tint"
    npm install --silent --prefix "$tools/tint" webgpu@0.6.2
}
