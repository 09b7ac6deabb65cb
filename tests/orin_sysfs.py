"""Made-up files in the layout of a Jetson Orin's /sys."""

HWMON = "bus/i2c/devices/1-0040/hwmon/hwmon3"
FILES = {
    "class/thermal/thermal_zone0/type": "cpu-thermal\n",
    "class/thermal/thermal_zone0/temp": "48250\n",
    "class/thermal/thermal_zone1/type": "gpu-thermal\n",
    "class/thermal/thermal_zone1/temp": "-5500\n",
    f"{HWMON}/in1_label": "VDD_IN\n",
    f"{HWMON}/in1_input": "5000\n",
    f"{HWMON}/curr1_input": "1480\n",
    f"{HWMON}/in2_label": "NC\n",
    f"{HWMON}/in2_input": "0\n",
    f"{HWMON}/curr2_input": "0\n",
    f"{HWMON}/in7_label": "sum of shunt voltages\n",
    f"{HWMON}/curr4_input": "1480\n",
    "class/devfreq/17000000.gpu/device/of_node/name": "gpu\0",
    "class/devfreq/17000000.gpu/device/load": "375\n",
    "class/devfreq/15340000.vic/device/of_node/name": "vic\0",
    "class/devfreq/15340000.vic/device/load": "900\n",
}


def make(root):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
