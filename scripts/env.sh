# Source this in bash, after `make setup`, to use the checkout: its Python, its ROS and its two packages.
_root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
source "$_root/.venv/bin/activate"
if [[ -e "$_root/.venv/share/rclpy" ]]; then
  export AMENT_PREFIX_PATH="$_root/.venv${AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}"
  export CMAKE_PREFIX_PATH="$_root/.venv${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
fi
if [[ -e "$_root/install/local_setup.bash" ]]; then
  source "$_root/install/local_setup.bash"
fi
unset _root
