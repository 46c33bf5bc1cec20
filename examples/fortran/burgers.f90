! Solves u_t = viscosity u_xx - (u^2 / 2)_x + closure(u), in the finite volumes of closure.Burgers and with RK4.
!
!   gfortran -O2 $(nf-config --fflags) convnet.f90 burgers.f90 $(nf-config --flibs) -o burgers
!   ./burgers WEIGHTS.nc SNAPSHOTS [START.txt]
!
! It prints one line for each snapshot. START.txt has one number on each line, for any number of cells.
! Without it, the solver starts from the file's test input.
program burgers
  use convnet
  implicit none
  real(dp), allocatable :: u(:), k1(:), k2(:), k3(:), k4(:)
  real(dp) :: viscosity, dx, h
  integer :: snapshots, snapshot, step, status
  character(4096) :: argument

  call get_command_argument(2, argument)
  read (argument, *, iostat=status) snapshots
  call require(status == 0, 'usage: burgers WEIGHTS.nc SNAPSHOTS [START.txt]')
  call get_command_argument(1, argument)
  call open_network(trim(argument))

  ! A closure has learned the errors of one scheme, so it is of no use in another.
  call require(text('equation') == 'closure.Burgers', 'the closure is for '//text('equation')//', not closure.Burgers')
  call require(text('boundary') == 'periodic', 'the closure is not for a periodic domain')
  call require(text('kind') == 'continuous', 'the closure is not a term of du/dt; train with model=closure')
  call require(number('physics') > 0, 'the network replaces the equation; train with model=closure')
  call require(length('input') == 1, 'the closure reads more than u: '//text('input_channels'))
  call require(text('solver') == 'rk4', 'the closure is for the solver '//text('solver')//'; train with solver=rk4')
  viscosity = number('equation_viscosity')
  dx = number('spacing')
  h = number('solver_step')

  u = array('test_input')
  call get_command_argument(3, argument)
  if (argument /= '') u = numbers_in(trim(argument))

  do snapshot = 1, snapshots
    do step = 1, nint(number('dt')/h)
      k1 = rate(u)
      k2 = rate(u + h/2*k1)
      k3 = rate(u + h/2*k2)
      k4 = rate(u + h*k3)
      u = u + h/6*(k1 + 2*k2 + 2*k3 + k4)
    end do
    call require(all(abs(u) <= huge(u)), 'the solution has diverged')
    print '(*(es25.16e3))', u
  end do

contains

  function rate(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: rate(size(u)), right(size(u)), flux(size(u))

    ! Through the right face of each cell: Jameson's flux, and that of diffusion.
    right = cshift(u, 1)
    flux = (abs(u + right) - (right - u))**2/8 - viscosity*(right - u)/dx
    rate = -(flux - cshift(flux, -1))/dx + reshape(term(reshape(u, [size(u), 1])), [size(u)])
  end function

  function numbers_in(path) result(values)
    character(*), intent(in) :: path
    real(dp), allocatable :: values(:)
    real(dp) :: value, second
    character(200) :: line
    integer :: unit

    open (newunit=unit, file=path, status='old', action='read', iostat=status)
    allocate (values(0))
    do while (status == 0)
      read (unit, '(a)', iostat=status) line
      if (status /= 0 .or. line == '') cycle
      read (line, *, iostat=status) value, second
      call require(is_iostat_end(status), path//' must have one number on each line')
      read (line, *, iostat=status) value
      values = [values, value]
    end do
    call require(is_iostat_end(status) .and. size(values) > 1, path//' must have one number on each line')
    close (unit)
  end function
end program
