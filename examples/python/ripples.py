import dpnp as np

x = np.linspace(-4, 4, 2000)
radius = np.hypot(x[:, None], x[None, :])
height = np.cos(3 * radius) * np.exp(-radius)
print(x.sycl_device.name, f"{float(height[height > 0].mean()):.4f}")
